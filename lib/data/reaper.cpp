#include "data/reaper.hpp"

#include <algorithm>
#include <utility>

#include "device/device_state.hpp"
#include "device/peers.hpp"

namespace gpuctx::detail {
namespace {

const PerDevice<Reaper>& reapers() {
  static const auto& all = *new PerDevice<Reaper>;
  return all;
}

/// A stream that is being captured runs nothing, and must not be asked.
bool isBusy(Queue queue) {
  const ContextScope scope(queue.context);
  if (isCapturing(queue.stream)) return false;
  const OutsideCapture outside;
  const cudaError_t status = cudaStreamQuery(queue.stream);
  forget(status);
  return status != cudaSuccess;
}

}  // namespace

void freeNow(Gpu& gpu, void* memory) {
  for (Gpu* peer : peersThatReach(gpu)) peer->synchronize();
  gpu.synchronize();
  gpu.free(memory, cudaStreamLegacy);
  gpu.trimPool();
}

Reaper& Reaper::of(Device& device) { return reapers()[device]; }

Reaper::~Reaper() {
  ignoringErrors([&] {
    Gpu& gpu = DeviceState::of(device_).gpu;
    for (const Ending& ending : parked_) freeNow(gpu, ending.memory);
    gpu.trimPool();
  });
}

/// Makes the side stream follow each busy stream, but for the main one, that may be using the device's
/// memory. False if there was none.
bool Reaper::followReaders(bool isPrivate) {
  const Gpu& gpu = DeviceState::of(device_).gpu;
  bool found = false;
  const auto follow = [&](Queue queue) {
    if (!isBusy(queue)) return;
    order(queue, stream_.queue());
    found = true;
  };
  const auto followStreamsOf = [&](Device& device) {
    const DeviceState& state = DeviceState::of(device);
    const std::lock_guard lock(state.mutex);
    if (!state.gpu.isLive(state.contextId)) return;
    if (state.main && &device != &device_) follow({state.gpu.context, state.main->stream});
    for (const auto& lease : state.leases) follow({state.gpu.context, lease->stream});
  };
  for (Device* slice : gpu.devices) {
    if (slice == &device_ || !isPrivate) followStreamsOf(*slice);
    const Reaper* its = slice == &device_ ? this : reapers().has(*slice) ? &of(*slice) : nullptr;
    if (its && its->followsUserStreams_) follow(its->stream_.queue());
  }
  if (device_.isSlice()) follow({gpu.context, cudaStreamLegacy});
  if (isPrivate) return found;
  for (const Gpu* peer : peersThatReach(gpu)) {
    for (Device* device : peer->devices) followStreamsOf(*device);
    follow({peer->context, cudaStreamLegacy});
  }
  return found;
}

void Reaper::free(const Ending& ending) {
  Queue queue = Queue::mainOf(device_);
  if (isCapturing(queue.stream)) {
    const std::lock_guard lock(mutex_);
    if (!ending.inGraph) return parked_.push_back(ending);
  } else if (followReaders(ending.isPrivate) || (device_.isSlice() && !ending.isPrivate)) {
    // The pool learns of a free on a slice's stream only when that very stream is waited for, as after a
    // body.
    order(queue, stream_.queue());
    queue = stream_.queue();
    waitingBytes_ += ending.bytes;
  }
  DeviceState::of(device_).gpu.free(ending.memory, queue.stream);
}

void Reaper::freeParked() {
  std::unique_lock lock(mutex_);
  const std::vector<Ending> endings = std::exchange(parked_, {});
  lock.unlock();
  for (const Ending& ending : endings) free(ending);
}

void Reaper::catchUp(Queue queue, std::size_t mostBytes) {
  freeParked();
  if (waitingBytes_ <= mostBytes) return;
  waitingBytes_ = 0;
  order(stream_.queue(), queue);
}

void Reaper::protect(const Gpu& gpu, Queue queue) {
  const auto holder =
      std::ranges::find_if(gpu.devices, [](Device* device) { return reapers().has(*device); });
  if (holder == gpu.devices.end() || isCaptured(queue)) return;
  Reaper& reaper = of(**holder);
  reaper.followsUserStreams_ = true;
  order(queue, reaper.stream_.queue());
}

}  // namespace gpuctx::detail
