#include "linalg/gemm/small_gemm.hpp"

#include <utility>

#include "core/errors.hpp"
#include "data/host_copy.hpp"
#include "data/staging.hpp"
#include "data/transfer.hpp"
#include "device/device_state.hpp"
#include "linalg/blas.hpp"
#include "linalg/scoped_handles.hpp"
#include "linalg/tuning.hpp"

namespace gpuctx::detail {
namespace {

/// Describes the copy of a user's matrix to memory with no gaps between the columns.
Block packing(const MatrixArgument& matrix, void* to) {
  const Footprint footprint = matrix.footprint();
  return Block::of(to, footprint.width, footprint.first, footprint.pitch, footprint.width, footprint.rows);
}

Block unpacking(const MatrixArgument& matrix, const void* from) {
  const Footprint footprint = matrix.footprint();
  return Block::of(const_cast<void*>(footprint.first), footprint.pitch, from, footprint.width,
                   footprint.width, footprint.rows);
}

}  // namespace

bool runSmallGemm(const GemmArguments& arguments, const std::array<MatrixArgument, 3>& matrices,
                  Device& device) {
  const Blas& blas = Blas::of(arguments.type);
  const MatrixArgument& a = matrices[0];
  const MatrixArgument& b = matrices[1];
  const MatrixArgument& c = matrices[2];
  const auto alignedSize = [](const MatrixArgument& matrix) {
    return divideUp<Index>(matrix.rows * matrix.columns, 64) * 64;
  };
  DeviceMemory memory;
  const auto allocate = [&] {
    device.cublas();
    memory = {device, nullptr, alignedSize(a) + alignedSize(b) + alignedSize(c), blas.bytes};
  };
  if (!hasMemoryFor(allocate)) return false;
  const ScopedHandles handles(device);
  const Queue main = Queue::mainOf(device);
  const Location onDevice = memoryOf(device);
  std::byte* const deviceA = memory.data();
  std::byte* const deviceB = deviceA + alignedSize(a) * blas.bytes;
  void* result = deviceB + alignedSize(b) * blas.bytes;

  const bool isZeroCopySize = std::cmp_less_equal(c.rows * c.columns * (arguments.beta == 0.0 ? 1 : 2),
                                                  tuning::gemmMaxZeroCopyBytes / blas.bytes);
  const bool isInPlace = isZeroCopySize && c.location.isWhollyPinned() &&
                         reinterpret_cast<std::uintptr_t>(arguments.c) % blas.bytes == 0;
  const auto release = [&](Stage* buffer) { Staging::of(device).give(*buffer); };
  const std::unique_ptr<Stage, decltype(release)> staging(
      isZeroCopySize && c.location.kind == Memory::pageable ? Staging::of(device).take() : nullptr, release);
  const bool isOnDevice = !isInPlace && !staging;
  if (!isOnDevice)
    check(cudaHostGetDevicePointer(&result, staging ? staging->data() : arguments.c, 0),
          "getting the device pointer of C");
  leavingNothingQueued(std::array{main}, [&] {
    queueTransfer({packing(a, deviceA), onDevice, a.location}, device, main);
    queueTransfer({packing(b, deviceB), onDevice, b.location}, device, main);
    if (arguments.beta != 0.0 && staging) copyOnHost(packing(c, staging->data()), Cached::source);
    if (arguments.beta != 0.0 && isOnDevice)
      queueTransfer({packing(c, result), onDevice, c.location}, device, main);
    blas.gemm(handles, arguments.m, arguments.n, arguments.k, blas.encode(arguments.alpha),
              {deviceA, a.rows, arguments.transA}, {deviceB, b.rows, arguments.transB},
              blas.encode(arguments.beta), result, isInPlace ? c.ld : c.rows);
    if (isOnDevice) queueTransfer({unpacking(c, result), c.location, onDevice}, device, main);
    if (!isOnDevice || c.location.kind != Memory::pageable) waitFor(main);
  });
  if (staging) copyOnHost(unpacking(c, staging->data()), Cached::both);
  return true;
}

}  // namespace gpuctx::detail
