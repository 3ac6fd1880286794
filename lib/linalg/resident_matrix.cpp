// The code that dense and sparse matrices share.

#include <gpuctx/check.hpp>
#include <gpuctx/vector_math.hpp>

#include <fmt/ostream.h>
#include <algorithm>

#include "array/devices_of.hpp"
#include "core/errors.hpp"
#include "device/default_stream.hpp"
#include "linalg/blas.hpp"
#include "linalg/resident_matrix.hpp"
#include "linalg/scoped_handles.hpp"

namespace gpuctx::detail {
namespace {

MemoryRef validateOnHost(const char* name, const void* data, std::size_t size, const Split& split,
                         const char* side, std::size_t elementBytes) {
  if (std::cmp_not_equal(size, split.range().size()))
    throwInvalid("{} has {} elements, but the matrix has {} {}", name, size, split.range().size(), side);
  return MemoryRef::locateOnHost(ContextState::instance().node(), data, size * elementBytes, name);
}

void validateSpread(const char* name, const SpreadBytes& vector, const Split& split, const char* getter) {
  if (vector.options().perItem != 1)
    throwInvalid("{} has {} elements per item, but must have 1", name, vector.options().perItem);
  if (vector.split() != split) {
    throwInvalid("{} has a different split from the matrix's {}: {} instead of {}", name, getter,
                 fmt::streamed(vector.split()), fmt::streamed(split));
  }
}

}  // namespace

Devices fastestFirst(Devices devices) {
  std::ranges::sort(devices, {}, [](const Device* device) {
    return std::pair(-device->score(Score::bandwidth), device->id());
  });
  return devices;
}

Split proportionalSplit(const Split& split, Index size) {
  if (size == split.range().size()) return split;
  SplitOptions options;
  for (const Share& share : split)
    options.weights.push_back(split.range().empty() ? 1 : static_cast<double>(share.range.size()));
  std::vector<Share> shares;
  for (const Range& range : divide(size, options)) shares.push_back({split[shares.size()].device, range});
  return Split(std::move(shares));
}

Devices devicesOf(const Resident& matrix) {
  return devicesOf(matrix.columnSplit, devicesOf(matrix.rowSplit));
}

void warmUp(const Resident& matrix) { std::ranges::for_each(devicesOf(matrix), &Device::warmUp); }

DeviceScope lockForHostVectors(const Resident& matrix) {
  return {"multiply",
          devicesOf(matrix.columnSplit, devicesOf(matrix.rowSplit, ContextState::instance().selected()))};
}

void scale(Device& device, cudaDataType type, Index n, Number beta, void* y) {
  if (n == 0 || beta == 1.0) return;
  const Blas& blas = Blas::of(type);
  const ScopedHandles handles(device);
  if (beta != 0.0) return blas.scal(handles, n, blas.encode(beta), y);
  check(cudaMemsetAsync(y, 0, n * blas.bytes, device.stream()), "clearing a vector");
}

Resident::~Resident() = default;

Resident& Resident::of(const std::unique_ptr<Resident>& matrix) {
  if (!matrix) throwInvalid("this matrix was moved from");
  return *matrix;
}

void Resident::multiply(Number alpha, const void* x, std::size_t xSize, Number beta, void* y,
                        std::size_t ySize) {
  const Blas& blas = Blas::of(type);
  const MemoryRef in = validateOnHost("x", x, xSize, columnSplit, "columns", blas.bytes);
  const MemoryRef out = validateOnHost("y", y, ySize, rowSplit, "rows", blas.bytes);
  if (alpha != 0.0 && xSize > 0 && ySize > 0) return multiplyOnHost(alpha, in, beta, out);
  const DeviceScope scope = lockForHostVectors(*this);
  synchronizeMainAndDefaultStreams(devicesOf(*this), scope.devices());
  blas.combine(static_cast<Index>(ySize), 0, {}, beta, y);
}

void Resident::multiply(Number alpha, const SpreadBytes& x, Number beta, SpreadBytes& y) {
  validateSpread("x", x, columnSplit, "columnSplit()");
  validateSpread("y", y, rowSplit, "rowSplit()");
  if (&x == &y) throwInvalid("x and y are the same array, but y is written while x is read");
  if (alpha == 0.0 || x.size() == 0 || y.size() == 0) return axpby(type, {}, y, {beta}, y);
  DeviceScope("multiply", devicesOf(*this)).enqueue([&] { multiplySpread(alpha, x, beta, y); });
}

}  // namespace gpuctx::detail
