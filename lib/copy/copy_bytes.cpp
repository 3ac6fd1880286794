// The public copies: what each must follow, and be followed by.

#include <gpuctx/copy.hpp>

#include <algorithm>

#include "context/context_state.hpp"
#include "copy/host_copy.hpp"
#include "copy/route.hpp"
#include "copy/staging.hpp"
#include "device/default_stream.hpp"
#include "device/device_state.hpp"
#include "thread/process.hpp"

namespace gpuctx {
namespace detail {
namespace {

/// Below this, one thread has copied host memory before another could wake.
constexpr std::size_t leastSharedBytes = std::size_t{1} << 20;

void copyWithinHost(const Block& block) {
  HostThreadPool& crew = ContextState::instance().runner.hostThreads;
  if (block.bytes() < leastSharedBytes || crew.size() == 0) return copyOnHost(block, Cached::both);
  TaskGroup chore = copyChore(block, Cached::source);
  crew.finish(crew.post(chore));
}

/// The default stream of a GPU follows its main stream, but not those of slices.
void waitForSlices(const PhysicalGpu& gpu) {
  if (!gpu.devices.front()->isSlice()) return;
  const bool onlyMine = thisThread.inBody && thisThread.device->ordinal() == gpu.ordinal;
  for (Device* slice : gpu.devices) {
    if ((!onlyMine || slice == thisThread.device) && DeviceState::of(*slice).isReady())
      waitFor(Queue::mainOf(*slice));
  }
}

void waitForStreams(const PhysicalGpu& gpu) {
  waitForSlices(gpu);
  waitFor({deviceOn(gpu).cudaContext(), cudaStreamLegacy});
}

/// Waits for the GPUs, but for `own`, whose work a blocking copy must follow. Managed memory may be any
/// GPU's, and pinned memory is taken to be the current one's.
void waitForOthers(const Transfer& transfer, const PhysicalGpu* own) {
  const auto either = [&](Memory kind) { return transfer.to.kind == kind || transfer.from.kind == kind; };
  const Device* current = either(Memory::pinned) && (thisThread.inBody || !own) ? currentDevice() : nullptr;
  if (!current && !either(Memory::managed) && !transfer.crossesGpus()) return;
  for (const PhysicalGpu* gpu : ContextState::instance().inventory().gpus) {
    if (gpu != own && (gpu == transfer.from.gpu || (current && current->ordinal() == gpu->ordinal) ||
                       (either(Memory::managed) && gpu->isRunning()))) {
      waitForStreams(*gpu);
    }
  }
}

/// The GPU that does a transfer; null for one within the host.
PhysicalGpu* carrierOf(const Transfer& transfer) {
  return transfer.to.gpu ? transfer.to.gpu : transfer.from.gpu;
}

void copyNow(const Block& block) {
  if (block.bytes() == 0) return;
  const Transfer transfer = Transfer::of(block);
  const PhysicalGpu* gpu = carrierOf(transfer);
  waitForOthers(transfer, gpu);
  if (!gpu) return copyWithinHost(block);

  Device& device = deviceOn(*gpu);
  const DeviceGuard guard(device);
  waitForSlices(*gpu);
  Queue queue{gpu->context, cudaStreamLegacy};
  if (isWorthStaging(transfer)) {
    // Many pieces on the default stream would hold up all other work, each in its turn.
    waitFor(queue);
    const Staging& staging = Staging::of(device);
    queue = (transfer.isPageableUpload() ? staging.up : staging.down).queue();
  } else if (block.rows == 1 && !transfer.crossesGpus() && !transfer.isPiecewise()) {
    check(cudaMemcpy(block.to, block.from, block.width, cudaMemcpyDefault), "copying");
    // It is sure to be complete only if it went to the host, or came from pinned memory.
    if (!transfer.to.onHost() && transfer.from.kind != Memory::pinned) waitFor(queue);
    return;
  } else if (transfer.from.mayBePageable()) {
    waitFor(queue);  // CUDA would read it at once
  }
  leavingNothingQueued(std::array{queue}, [&] {
    queueTransfer(transfer, device, queue);
    waitFor(queue);
  });
}

/// The streams on which a GPU's own work goes. The first can carry a copy.
std::vector<Queue> queuesOf(const PhysicalGpu& gpu) {
  Device& first = deviceOn(gpu);
  const DeviceGuard guard(first);
  std::vector queues{Queue::mainOf(first)};
  for (Device* slice : gpu.devices) {
    if (slice != &first && DeviceState::of(*slice).isReady()) queues.push_back(Queue::mainOf(*slice));
  }
  if (cudaStream_t stream = defaultStreamToOrder(first)) queues.push_back({gpu.context, stream});
  return queues;
}

/// A null stream is the default stream of the current device or, with none, of the one that has the memory.
Queue queueOf(cudaStream_t stream, const PhysicalGpu* gpu) {
  CUcontext current = nullptr;
  check(driver.ctxGetCurrent(&current), "reading the current context");
  if (current || (stream && stream != cudaStreamLegacy && stream != cudaStreamPerThread))
    return Queue::of(stream);
  return {gpu ? deviceOn(*gpu).cudaContext() : nullptr, stream ? stream : cudaStreamLegacy};
}

/// CUDA's own copy within the host makes the host wait.
void queueWithinHost(const Transfer& transfer, Queue queue) {
  if (transfer.to.mayBePageable() || transfer.from.mayBePageable()) {
    if (queue.context) waitFor(queue);
    return copyWithinHost(transfer.block);
  }
  if (!queue.context) return copyWithinHost(transfer.block);
  if (isCaptured(queue)) return queuePlain(transfer.block, queue);
  const ContextScope scope(queue.context);
  auto block = std::make_unique<Block>(transfer.block);
  const auto run = [](void* owned) { copyWithinHost(*std::unique_ptr<Block>(static_cast<Block*>(owned))); };
  check(cudaLaunchHostFunc(queue.stream, run, block.get()), "copying");
  std::ignore = block.release();
}

bool isMainStreamOf(const PhysicalGpu& gpu, Queue queue) {
  return std::ranges::any_of(gpu.devices, [&](Device* device) {
    return DeviceState::of(*device).isReady() && device->stream() == queue.stream;
  });
}

void copyInOrder(const Block& block, cudaStream_t stream) {
  if (block.bytes() == 0) return;
  const Transfer transfer = Transfer::of(block);
  PhysicalGpu* gpu = carrierOf(transfer);
  if (ContextState::instance().inventory().devices.empty()) return copyWithinHost(block);
  const Queue given = queueOf(stream, gpu);
  if (!gpu) return queueWithinHost(transfer, given);

  // A stream of a third GPU, or of another context, hands the copy to the main stream of one side.
  const auto isGiven = [&](const PhysicalGpu& side) { return deviceOn(side).cudaContext() == given.context; };
  if (transfer.crossesGpus() && isGiven(*transfer.from.gpu)) gpu = transfer.from.gpu;
  std::vector<Queue> others;
  Queue carrier = given;
  if (!isGiven(*gpu)) {
    others = queuesOf(*gpu);
    carrier = std::exchange(others.front(), given);
  }
  if (transfer.crossesGpus())
    std::ranges::copy(queuesOf(*(gpu == transfer.to.gpu ? transfer.from : transfer.to).gpu),
                      std::back_inserter(others));
  const bool isOnMainStream = carrier == given && isMainStreamOf(*gpu, given);
  if (isOnMainStream && defaultStreamToOrder(deviceOn(*gpu)) == cudaStreamPerThread)
    others.push_back({given.context, cudaStreamPerThread});
  // A graph cannot depend on work outside it.
  std::erase_if(others,
                [&](Queue other) { return other != given && isCaptured(other) != isCaptured(given); });

  for (const Queue& other : others) order(other, carrier);
  leavingNothingQueued(std::array{carrier}, [&] {
    queueTransfer(transfer, deviceOn(*gpu), carrier);
    if (carrier == given && !isOnMainStream) DeferredFreeList::protect(*gpu, given);
    if (others.empty()) return;
    const Point done(carrier);
    for (const Queue& other : others) done.holdBack(other);
  });
}

}  // namespace
}  // namespace detail

using detail::Block;

void copyBytes(void* to, const void* from, std::size_t bytes) { copyRows(to, bytes, from, bytes, bytes, 1); }

void copyBytesAsync(void* to, const void* from, std::size_t bytes, cudaStream_t stream) {
  copyRowsAsync(to, bytes, from, bytes, bytes, 1, stream);
}

void copyRows(void* to, std::size_t toPitch, const void* from, std::size_t fromPitch, std::size_t rowBytes,
              std::size_t rows) {
  detail::copyNow(Block::checked(to, toPitch, from, fromPitch, rowBytes, rows));
}

void copyRowsAsync(void* to, std::size_t toPitch, const void* from, std::size_t fromPitch,
                   std::size_t rowBytes, std::size_t rows, cudaStream_t stream) {
  detail::copyInOrder(Block::checked(to, toPitch, from, fromPitch, rowBytes, rows), stream);
}

}  // namespace gpuctx
