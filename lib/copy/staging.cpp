#include "copy/staging.hpp"

#include <gpuctx/per_device.hpp>

#include <algorithm>

#include "copy/copy_via_host.hpp"
#include "device/device_state.hpp"

namespace gpuctx::detail {
namespace {

constexpr std::size_t mostPinnedBytesPerGpu = std::size_t{256} << 20;

const PerDevice<Staging>& stagings() {
  static const auto& all = *new PerDevice<Staging>;
  return all;
}

}  // namespace

Stage::Stage(std::size_t bytes) {
  check(cudaHostAlloc(reinterpret_cast<void**>(&data_), bytes, cudaHostAllocPortable),
        "pinning memory for copies");
}

Stage::~Stage() {
  clearLastError(cudaEventSynchronize(event_.get()));
  clearLastError(cudaFreeHost(data_));
}

void Stage::lendTo(cudaStream_t stream) {
  event_.record(stream);
  lent_ = true;
}

bool Stage::isBack() {
  lent_ = lent_ && !event_.isReached();
  return !lent_;
}

Staging::Staging(Device& device) : up(device), down(device), across(device) {
  const std::size_t bytes =
      (mostPinnedBytesPerGpu - Relay::bytes) / DeviceState::of(device).gpu.devices.size();
  most_ = bytes / stageBytes;
  idle_.reserve(most_);
}

Staging& Staging::of(Device& device) { return stagings()[device]; }

std::size_t Staging::bytesHeld(Device& device) {
  if (!stagings().has(device)) return 0;
  Staging& staging = of(device);
  const std::lock_guard lock(staging.mutex_);
  return staging.stages_.size() * stageBytes;
}

Stage* Staging::take() {
  const std::lock_guard lock(mutex_);
  if (const auto found = std::ranges::find_if(idle_, &Stage::isBack); found != idle_.end()) {
    Stage* stage = *found;
    idle_.erase(found);
    return stage;
  }
  if (stages_.size() == most_) return nullptr;
  try {
    return stages_.emplace_back(std::make_unique<Stage>(stageBytes)).get();
  } catch (const Error& error) {
    if (error.kind() != Error::Kind::outOfMemory) throw;
    return nullptr;
  }
}

void Staging::give(Stage& stage) noexcept {
  const std::lock_guard lock(mutex_);
  idle_.push_back(&stage);
}

}  // namespace gpuctx::detail
