#include <gpuctx/vector_math.hpp>

#include <fmt/ostream.h>
#include <utility>

#include "array/devices_of.hpp"
#include "copy/copy_batch.hpp"
#include "core/errors.hpp"
#include "core/tuning.hpp"
#include "linalg/resident_matrix.hpp"
#include "linalg/scoped_handles.hpp"
#include "linalg/vector/cell.hpp"

namespace gpuctx::detail {
namespace {

void requireSameLayout(const char* name, const SpreadBytes& array, const SpreadBytes& x) {
  if (array.split() != x.split())
    throwInvalid("{} has a different split from x: {} instead of {}", name, fmt::streamed(array.split()),
                 fmt::streamed(x.split()));
  if (array.options().perItem != x.options().perItem)
    throwInvalid("{} has {} elements per item, but x has {}", name, array.options().perItem,
                 x.options().perItem);
}

Index sizeOn(const Device& device, const SpreadBytes& array) {
  return array.split().rangeOf(device.id()).size() * array.options().perItem;
}
std::byte* dataOn(const Device& device, const SpreadBytes& array) {
  return array.part(device, array.split().rangeOf(device.id()));
}

/// Each device computes a partial result with `term`. `reduce` combines those in the first device's cell,
/// which is then copied to the others.
LazyNumber reduction(const char* call, const SpreadBytes& x, std::size_t bytes,
                     const std::function<void(Device&, void*)>& term,
                     const std::function<void(std::span<const Cell>)>& reduce) {
  const Devices devices = devicesOf(x.split());
  LazyNumber result{devices.empty() ? 0.0 : 1.0};
  DeviceScope(call, devices).enqueue([&] {
    for (Device* device : devices) term(*device, result.cells.emplace_back(allocateCell(*device))->data());
    if (devices.size() < 2) return;
    reduce(result.cells);
    CopyBatch batch;
    for (const Cell& cell : result.cells) batch.copy({memoryOf(cell), memoryOf(result.cells.front()), bytes});
    batch.enqueue();
  });
  return result;
}

bool isHostValue(const LazyNumber& number, double value) {
  return number.cells.empty() && number.factor == value;
}

}  // namespace

LazyNumber dot(cudaDataType type, const SpreadBytes& x, const SpreadBytes& y) {
  requireSameLayout("y", y, x);
  const Blas& blas = Blas::of(type);
  const auto term = [&](Device& device, void* cell) {
    blas.dot(ScopedHandles(device, true), sizeOn(device, x), dataOn(device, x), dataOn(device, y), cell);
  };
  return reduction("dot", x, blas.bytes, term, [&](std::span<const Cell> cells) {
    CopyBatch batch;
    for (const Cell& cell : cells.subspan(1))
      batch.accumulate({memoryOf(cells.front()), memoryOf(cell), blas.bytes}, blas.real().bytes);
    batch.enqueue();
  });
}

LazyNumber norm(cudaDataType type, const SpreadBytes& x) {
  const Blas& blas = Blas::of(type);
  const Blas& real = blas.real();
  const auto term = [&](Device& device, void* cell) {
    blas.nrm2(ScopedHandles(device, true), sizeOn(device, x), dataOn(device, x), cell);
  };
  return reduction("norm", x, real.bytes, term, [&](std::span<const Cell> cells) {
    Device& first = cells.front()->device();
    const MemoryRef terms = MemoryRef::ownedBy(first, normTermsOn(first));
    CopyBatch batch;
    for (std::size_t i = 0; i < cells.size(); ++i)
      batch.copy({terms + i * real.bytes, memoryOf(cells[i]), real.bytes});
    batch.enqueue();
    real.nrm2(ScopedHandles(first, true), std::ssize(cells), terms.data, cells.front()->data());
  });
}

void axpby(cudaDataType type, const LazyNumber& a, const SpreadBytes& x, const LazyNumber& b,
           SpreadBytes& y) {
  requireSameLayout("y", y, x);
  const Blas& blas = Blas::of(type);
  const Devices devices = devicesOf(x.split());
  const bool onDevices = !a.cells.empty() || !b.cells.empty();
  DeviceScope("axpby", devicesOf(a, devicesOf(b, devices))).enqueue([&] {
    const std::array hostFactors{blas.encode(a.factor), blas.encode(b.factor)};
    for (Device& device : DeviceList(devices)) {
      const Index n = sizeOn(device, x);
      if (isHostValue(a, 0) && b.cells.empty()) {
        scale(device, type, n, b.factor, dataOn(device, y));
        continue;
      }
      const auto cells =
          onDevices ? std::array{valueOn(device, blas, a), valueOn(device, blas, b)} : std::array<Cell, 2>();
      const auto factor = [&](std::size_t which) -> const void* {
        return onDevices ? cells[which]->data() : hostFactors[which].bytes.data();
      };
      const ScopedHandles handles(device, onDevices);
      if (isHostValue(b, 1)) {
        blas.axpy(handles, n, factor(0), dataOn(device, x), dataOn(device, y));
        continue;
      }
      // geam is slow on one long column, so most of a long vector is passed as a matrix.
      constexpr Index rows = tuning::axpbyMatrixRows;
      const Index columns = n < tuning::axpbyMinMatrixSize ? 0 : n / rows;
      const auto add = [&](Index first, Index height, Index width) {
        const std::size_t offset = first * blas.bytes;
        blas.geam(handles, height, width, factor(0), {dataOn(device, x) + offset, height}, factor(1),
                  {dataOn(device, y) + offset, height}, dataOn(device, y) + offset, height);
      };
      if (columns > 0) add(0, rows, columns);
      if (n > rows * columns) add(rows * columns, n - rows * columns, 1);
    }
  });
}

void multiplyElements(cudaDataType type, const SpreadBytes& x, const SpreadBytes& y, SpreadBytes& z) {
  requireSameLayout("y", y, x);
  requireSameLayout("z", z, x);
  const bool swapped = &z == &y;
  const Devices devices = devicesOf(x.split());
  DeviceScope("multiplyElements", devices).enqueue([&] {
    for (Device* device : devices) {
      Blas::of(type).multiplyElements(ScopedHandles(*device), sizeOn(*device, x),
                                      dataOn(*device, swapped ? y : x), dataOn(*device, swapped ? x : y),
                                      dataOn(*device, z));
    }
  });
}

}  // namespace gpuctx::detail
