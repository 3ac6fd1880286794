// A small product is all latency, so it takes as few calls as it can.

#include <utility>

#include "core/errors.hpp"
#include "data/host_copy.hpp"
#include "data/staging.hpp"
#include "data/transfer.hpp"
#include "device/device_state.hpp"
#include "linalg/blas.hpp"
#include "linalg/gemm/executor.hpp"

namespace gpuctx::detail {
namespace {

/// cuBLAS reads and writes so many bytes of C in pinned memory in less time than copies would take to start.
constexpr std::size_t mostInPlaceBytes = std::size_t{512} << 10;

/// From a caller's matrix to memory where its columns have no gap.
Block packing(const GivenMatrix& matrix, void* to) {
  const Footprint given = matrix.footprint();
  return Block::of(to, given.width, given.first, given.pitch, given.width, given.rows);
}

Block unpacking(const GivenMatrix& matrix, const void* from) {
  const Footprint given = matrix.footprint();
  return Block::of(const_cast<void*>(given.first), given.pitch, from, given.width, given.width, given.rows);
}

}  // namespace

bool runSmallGemm(const GemmArguments& arguments, const std::array<GivenMatrix, 3>& matrices,
                  const std::array<Location, 3>& locations, Device& device) {
  const Arithmetic& arithmetic = Arithmetic::of(arguments.type);
  const GivenMatrix& a = matrices[0];
  const GivenMatrix& b = matrices[1];
  const GivenMatrix& c = matrices[2];
  const auto room = [](const GivenMatrix& matrix) {
    return divideUp<Index>(matrix.rows * matrix.columns, 64) * 64;
  };
  DeviceMemory memory;
  const auto allocate = [&] {
    device.cublas();
    memory = {device, nullptr, room(a) + room(b) + room(c), arithmetic.bytes};
  };
  if (!hasMemoryFor(allocate)) return false;
  const Handles handles(device);
  const Queue main = Queue::mainOf(device);
  const Location here = memoryOf(device);
  std::byte* const left = memory.data();
  std::byte* const right = left + room(a) * arithmetic.bytes;
  void* result = right + room(b) * arithmetic.bytes;

  const bool isTiny = std::cmp_less_equal(c.rows * c.columns * (arguments.beta == 0.0 ? 1 : 2),
                                          mostInPlaceBytes / arithmetic.bytes);
  const bool isInPlace = isTiny && locations[2].isWhollyPinned() &&
                         reinterpret_cast<std::uintptr_t>(arguments.c) % arithmetic.bytes == 0;
  const auto giveBack = [&](Stage* taken) { Staging::of(device).give(*taken); };
  const std::unique_ptr<Stage, decltype(giveBack)> stage(
      isTiny && locations[2].kind == Memory::pageable ? Staging::of(device).take() : nullptr, giveBack);
  const bool isOnDevice = !isInPlace && !stage;
  if (!isOnDevice)
    check(cudaHostGetDevicePointer(&result, stage ? stage->data() : arguments.c, 0), "finding C");
  leavingNothingQueued(std::array{main}, [&] {
    queueTransfer({packing(a, left), here, locations[0]}, device, main);
    queueTransfer({packing(b, right), here, locations[1]}, device, main);
    if (arguments.beta != 0.0 && stage) copyOnHost(packing(c, stage->data()), Cached::source);
    if (arguments.beta != 0.0 && isOnDevice)
      queueTransfer({packing(c, result), here, locations[2]}, device, main);
    arithmetic.gemm(handles, arguments.m, arguments.n, arguments.k, arithmetic.encode(arguments.alpha),
                    {left, a.rows, arguments.transA}, {right, b.rows, arguments.transB},
                    arithmetic.encode(arguments.beta), result, isInPlace ? c.ld : c.rows);
    if (isOnDevice) queueTransfer({unpacking(c, result), locations[2], here}, device, main);
    if (!isOnDevice || locations[2].kind != Memory::pageable) waitFor(main);
  });
  if (stage) copyOnHost(unpacking(c, stage->data()), Cached::both);
  return true;
}

}  // namespace gpuctx::detail
