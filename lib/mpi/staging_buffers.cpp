#include "mpi/staging_buffers.hpp"

#include <gpuctx/check.hpp>

#include <algorithm>
#include <optional>

#include "core/bytes.hpp"
#include "core/ranges.hpp"
#include "core/tuning.hpp"

namespace gpuctx::detail {
namespace {

/// One window is being written, one is in MPI, and one is being read. Each has a send and a receive buffer.
constexpr Index slots = 3;

/// Calls `copy(to, from, bytes)` if the two segments overlap.
void forOverlap(const MessageSegment& from, const MessageSegment& to, const auto& copy) {
  const Range both = common(from.bytes, to.bytes);
  if (!both.empty())
    copy(to.data + (both.begin - to.bytes.begin), from.data + (both.begin - from.bytes.begin), both.size());
}

/// Adds the device to `busy`. Without a device, the copy is synchronous.
void queueCopy(const MessageSegment& from, const MessageSegment& to, Device* device,
               std::vector<Device*>& busy) {
  forOverlap(from, to, [&](void* target, const void* source, std::size_t bytes) {
    if (!device) return copyBytes(target, source, bytes);
    if (!std::ranges::contains(busy, device)) busy.push_back(device);
    copyBytesAsync(target, source, bytes, device->stream());
  });
}

std::shared_ptr<void> allocate(bool onDevice, Index bytes) {
  if (!onDevice) return allocatePinned(bytes, 1);
  void* memory = nullptr;
  check(cudaMalloc(&memory, bytes), "allocating staging buffers for MPI");
  return {memory, cudaFree};
}

}  // namespace

void copySegments(const MessageSegments& from, const MessageSegments& to) {
  for (const MessageSegment& target : to) {
    for (const MessageSegment& source : from) forOverlap(source, target, copyBytes);
  }
}

StagingBuffers::StagingBuffers(bool cudaAware)
    : onDevice(cudaAware),
      windowBytes_(cudaAware ? tuning::mpiDeviceWindowBytes : tuning::mpiHostWindowBytes),
      buffers_([this](Device& /*device*/) { return allocate(onDevice, 2 * slots * windowBytes_); }) {}

void StagingBuffers::prepare(std::span<Device* const> devices) {
  devices_.assign(devices.begin(), devices.end());
  if (devices.empty()) withoutGpu_.resize(2 * slots * windowBytes_);
  if (!devices.empty() && !owner_) owner_ = devices.front();
  memory_ = devices.empty() ? withoutGpu_.data() : static_cast<std::byte*>(buffers_[*owner_].get());
  waitForDevices();
}

void StagingBuffers::waitForDevices() const { std::ranges::for_each(devices_, &Device::synchronize); }

void StagingBuffers::transfer(CollectiveCall& call, Index bytes, const MessageSegments& from,
                              const MessageSegments& to, bool inPlace, const Exchange& exchange) {
  const Index windows = divideUp(bytes, windowBytes_);
  const auto buffer = [&](Index window, bool in) {
    const Index half = 2 * ((window + slots) % slots) + (in ? 1 : 0);
    return MessageSegment{nullptr,
                          memory_ + half * windowBytes_,
                          {window * windowBytes_, std::min(bytes, (window + 1) * windowBytes_)}};
  };
  // A CUDA-aware MPI works in the current context.
  std::optional<DeviceGuard> guard;
  if (onDevice && !devices_.empty()) call.attempt([&] { guard.emplace(*owner_); });
  std::vector<Device*> busy;

  for (Index window = -1; window <= windows; ++window) {
    call.attempt([&] {
      // A window before the first or after the last overlaps no segment, so nothing is copied for it.
      for (const MessageSegment& segment : to)
        queueCopy(buffer(window - 1, !inPlace), segment, segment.device, busy);
      for (const MessageSegment& segment : from)
        queueCopy(segment, buffer(window + 1, false), segment.device, busy);
    });
    if (window >= 0 && window < windows)
      exchange(buffer(window, false).data, buffer(window, true).data, buffer(window, true).bytes);
    call.attempt([&] {
      for (; !busy.empty(); busy.pop_back()) {
        const DeviceGuard current(*busy.back());
        check(cudaStreamSynchronize(busy.back()->stream()), "copying for MPI");
      }
    });
  }
  // After a failure, no copy may still be using the buffers.
  try {
    if (!busy.empty()) waitForDevices();
  } catch (...) {  // NOLINT(bugprone-empty-catch): the call already holds the first failure
  }
}

}  // namespace gpuctx::detail
