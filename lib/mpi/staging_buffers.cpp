#include "mpi/staging_buffers.hpp"

#include <gpuctx/check.hpp>

#include <algorithm>
#include <optional>

#include "core/bytes.hpp"
#include "core/ranges.hpp"

namespace gpuctx::detail {
namespace {

/// One that is being filled, one that MPI has, and one that is being emptied. Each has a half for either way.
constexpr Index slots = 3;
constexpr Index hostWindowBytes = Index{2} << 20;
constexpr Index deviceWindowBytes = Index{32} << 20;

/// `copy(to, from, bytes)` for what two pieces have in common.
void forCommon(const MessageSegment& from, const MessageSegment& to, const auto& copy) {
  const Range both = common(from.at, to.at);
  if (!both.empty())
    copy(to.data + (both.begin - to.at.begin), from.data + (both.begin - from.at.begin), both.size());
}

/// Notes the device as busy. The user's memory is copied at once.
void queueCopy(const MessageSegment& from, const MessageSegment& to, Device* device,
               std::vector<Device*>& busy) {
  forCommon(from, to, [&](void* target, const void* source, std::size_t bytes) {
    if (!device) return copyBytes(target, source, bytes);
    if (!std::ranges::contains(busy, device)) busy.push_back(device);
    copyBytesAsync(target, source, bytes, device->stream());
  });
}

std::shared_ptr<void> allocate(bool onDevice, Index bytes) {
  if (!onDevice) return allocatePinned(bytes, 1);
  void* memory = nullptr;
  check(cudaMalloc(&memory, bytes), "allocating the stages for MPI");
  return {memory, cudaFree};
}

}  // namespace

void copySegments(const MessageSegments& from, const MessageSegments& to) {
  for (const MessageSegment& target : to) {
    for (const MessageSegment& source : from) forCommon(source, target, copyBytes);
  }
}

StagingBuffers::StagingBuffers(bool cudaAware)
    : onDevice(cudaAware),
      windowBytes_(cudaAware ? deviceWindowBytes : hostWindowBytes),
      memories_([this](Device& /*device*/) { return allocate(onDevice, 2 * slots * windowBytes_); }) {}

void StagingBuffers::prepare(std::span<Device* const> devices) {
  devices_.assign(devices.begin(), devices.end());
  if (devices.empty()) withoutGpu_.resize(2 * slots * windowBytes_);
  if (!devices.empty() && !home_) home_ = devices.front();
  memory_ = devices.empty() ? withoutGpu_.data() : static_cast<std::byte*>(memories_[*home_].get());
  waitForDevices();
}

void StagingBuffers::waitForDevices() const { std::ranges::for_each(devices_, &Device::synchronize); }

void StagingBuffers::transfer(CollectiveCall& turn, Index bytes, const MessageSegments& from,
                              const MessageSegments& to, bool inPlace, const Exchange& exchange) {
  const Index windows = divideUp(bytes, windowBytes_);
  const auto stage = [&](Index window, bool in) {
    const Index half = 2 * ((window + slots) % slots) + (in ? 1 : 0);
    return MessageSegment{nullptr,
                          memory_ + half * windowBytes_,
                          {window * windowBytes_, std::min(bytes, (window + 1) * windowBytes_)}};
  };
  // A CUDA-aware MPI works in the current context.
  std::optional<DeviceGuard> guard;
  if (onDevice && !devices_.empty()) turn.attempt([&] { guard.emplace(*home_); });
  std::vector<Device*> busy;

  for (Index window = -1; window <= windows; ++window) {
    turn.attempt([&] {
      // A window before the first or after the last has no byte in common with any piece.
      for (const MessageSegment& piece : to)
        queueCopy(stage(window - 1, !inPlace), piece, piece.device, busy);
      for (const MessageSegment& piece : from) queueCopy(piece, stage(window + 1, false), piece.device, busy);
    });
    if (window >= 0 && window < windows)
      exchange(stage(window, false).data, stage(window, true).data, stage(window, true).at);
    turn.attempt([&] {
      for (; !busy.empty(); busy.pop_back()) {
        const DeviceGuard current(*busy.back());
        check(cudaStreamSynchronize(busy.back()->stream()), "copying for MPI");
      }
    });
  }
  // After a failure, no copy may still be using the stages.
  try {
    if (!busy.empty()) waitForDevices();
  } catch (...) {  // NOLINT(bugprone-empty-catch): the turn has the first failure
  }
}

}  // namespace gpuctx::detail
