#include "copy/ordered_copy.hpp"

#include <algorithm>
#include <utility>

#include "copy/copy_streams.hpp"
#include "copy/host_copy.hpp"
#include "copy/route.hpp"
#include "device/default_stream.hpp"
#include "thread/process.hpp"

namespace gpuctx::detail {
namespace {

/// Waits for the GPUs, other than `own`, whose work may be using the memory. Managed memory may be any GPU's,
/// and pinned memory is assumed to be the current one's.
void waitForOtherGpus(Node& node, const Copy& copy, const PhysicalGpu* own) {
  const auto eitherIs = [&](MemoryKind kind) { return copy.to.kind == kind || copy.from.kind == kind; };
  const bool isManaged = eitherIs(MemoryKind::managed);
  const Device* current =
      eitherIs(MemoryKind::pinned) && (thisThread.inBody || !own) ? node.deviceWithCurrentContext() : nullptr;
  for (const auto& gpu : node.gpus) {
    const bool isCurrent = current && current->ordinal() == gpu->ordinal;
    const bool mayUseIt = gpu.get() == copy.from.gpu || isCurrent || (isManaged && gpu->isRunning());
    if (gpu.get() == own || !mayUseIt) continue;
    gpu->synchronizeNonBlockingMainStreams();
    StreamRef{gpu->deviceForThisThread().cudaContext(), cudaStreamLegacy}.synchronize();
  }
}

/// The main and default streams of a GPU. The first is a main stream, which exists afterwards.
std::vector<StreamRef> streamsOf(const PhysicalGpu& gpu) {
  Device& first = gpu.deviceForThisThread();
  const DeviceGuard guard(first);
  std::vector streams{StreamRef::mainOf(first)};
  for (Device* slice : gpu.devices) {
    if (slice != &first && DeviceState::of(*slice).isReady()) streams.push_back(StreamRef::mainOf(*slice));
  }
  if (cudaStream_t stream = unorderedDefaultStream(first)) streams.push_back({gpu.context, stream});
  return streams;
}

/// With no current context, a default stream is that of the GPU that has the memory.
StreamRef resolveStreamFor(cudaStream_t stream, const PhysicalGpu* gpu) {
  CUcontext current = nullptr;
  check(driver.ctxGetCurrent(&current), "reading the current context");
  if (current || (stream && stream != cudaStreamLegacy && stream != cudaStreamPerThread))
    return resolveStream(stream);
  return {gpu ? gpu->deviceForThisThread().cudaContext() : nullptr, stream ? stream : cudaStreamLegacy};
}

/// CUDA's own copy within the host would block, so a host function does it.
void enqueueHostCopy(const Copy& copy, StreamRef stream, HostThreadPool& threads) {
  if (!stream.context || copy.to.mayBePageable() || copy.from.mayBePageable()) {
    if (stream.context) stream.synchronize();
    return copyOnHost(copy, threads);
  }
  if (stream.isCapturing()) return enqueueCudaCopy(copy, stream);
  using Task = std::function<void()>;
  auto task = std::make_unique<Task>([copy, &threads] { copyOnHost(copy, threads); });
  const auto runAndDelete = [](void* owned) { (*std::unique_ptr<Task>(static_cast<Task*>(owned)))(); };
  const ContextScope scope(stream.context);
  check(cudaLaunchHostFunc(stream.handle, runAndDelete, task.get()), "copying");
  std::ignore = task.release();
}

bool isMainStreamOf(const PhysicalGpu& gpu, StreamRef stream) {
  return std::ranges::any_of(gpu.devices, [&](Device* device) {
    return DeviceState::of(*device).isReady() && device->stream() == stream.handle;
  });
}

}  // namespace

void copyAndWait(Node& node, const Copy& copy) {
  if (copy.bytes() == 0) return;
  const PhysicalGpu* gpu = copy.gpu();
  waitForOtherGpus(node, copy, gpu);
  if (!gpu) return copyOnHost(copy, node.hostThreads);

  Device& device = gpu->deviceForThisThread();
  const DeviceGuard guard(device);
  gpu->synchronizeNonBlockingMainStreams();
  StreamRef stream{gpu->context, cudaStreamLegacy};
  if (isWorthStaging(copy)) {
    // On the legacy stream, each of the many pieces would be a barrier for all other work.
    stream.synchronize();
    stream = copy.isPageableUpload() ? CopyStreams::of(device).upload : CopyStreams::of(device).download;
  } else if (copy.rows == 1 && !copy.crossesGpus() && !copy.isPiecewise()) {
    check(cudaMemcpy(copy.to.data, copy.from.data, copy.width, cudaMemcpyDefault), "copying");
    // That call is sure to have finished only if it went to the host, or came from pinned memory.
    if (copy.to.gpu && copy.from.kind != MemoryKind::pinned) stream.synchronize();
    return;
  } else if (copy.from.mayBePageable()) {
    stream.synchronize();  // CUDA would read the source at once
  }
  synchronizeOnError(std::array{stream}, [&] {
    enqueueCopy(copy, device, stream);
    stream.synchronize();
  });
}

void copyInStreamOrder(Node& node, const Copy& copy, cudaStream_t stream) {
  if (copy.bytes() == 0) return;
  if (node.gpus.empty()) return copyOnHost(copy, node.hostThreads);
  const PhysicalGpu* gpu = copy.gpu();
  const StreamRef given = resolveStreamFor(stream, gpu);
  if (!gpu) return enqueueHostCopy(copy, given, node.hostThreads);

  // The copy goes on the given stream if that belongs to one of its GPUs, and else on the target's main
  // stream. It waits for the `others`, which then wait for it.
  const auto ownsGiven = [&](const PhysicalGpu& side) {
    return side.deviceForThisThread().cudaContext() == given.context;
  };
  if (copy.crossesGpus() && ownsGiven(*copy.from.gpu)) gpu = copy.from.gpu;
  StreamRef used = given;
  std::vector<StreamRef> others;
  if (!ownsGiven(*gpu)) {
    others = streamsOf(*gpu);
    used = std::exchange(others.front(), given);
  }
  if (copy.crossesGpus())
    std::ranges::copy(streamsOf(*(gpu == copy.to.gpu ? copy.from : copy.to).gpu), std::back_inserter(others));
  Device& device = gpu->deviceForThisThread();
  const bool isGivenMain = used == given && isMainStreamOf(*gpu, given);
  if (isGivenMain && unorderedDefaultStream(device) == cudaStreamPerThread)
    others.push_back(given.perThread());
  // A graph cannot depend on work outside it.
  std::erase_if(
      others, [&](StreamRef other) { return other != given && other.isCapturing() != given.isCapturing(); });

  for (const StreamRef other : others) used.wait(other);
  synchronizeOnError(std::array{used}, [&] {
    enqueueCopy(copy, device, used);
    if (used == given && !isGivenMain) DeferredFreeList::addReader(*gpu, given);
    if (others.empty()) return;
    const Event done = used.record();
    for (const StreamRef other : others) other.wait(done);
  });
}

}  // namespace gpuctx::detail
