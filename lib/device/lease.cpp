#include <gpuctx/check.hpp>
#include <gpuctx/lease.hpp>

#include <algorithm>

#include "core/errors.hpp"
#include "device/body_streams.hpp"
#include "device/default_stream.hpp"
#include "device/device_state.hpp"
#include "thread/process.hpp"

namespace gpuctx {

using detail::DeviceState;
using detail::Queue;
using detail::StreamHandles;

Lease Device::lease() {
  const DeviceGuard guard(*this);
  // A stream stays in a capture until that ends, so meanwhile it serves only the bodies in that capture.
  const detail::CaptureId capture = detail::thisThread.body ? captureOf(Queue::mainOf(*this)) : 0;
  std::unique_lock lock(state_.mutex);
  auto idle = std::ranges::find_if(state_.leases, [&](const auto& channel) {
    if (channel->leased) return false;
    const detail::CaptureId own = captureOf(Queue{state_.gpu.context, channel->stream});
    return own == 0 || own == capture;
  });
  if (idle == state_.leases.end()) {
    std::shared_ptr<StreamHandles> made = state_.makeChannel();
    // See fillWithZeros.
    if (isSlice() && state_.main)
      orderIfAlike(Queue{state_.gpu.context, state_.main->stream}, Queue{state_.gpu.context, made->stream});
    idle = state_.leases.insert(idle, std::move(made));
  }
  (*idle)->dropWorkspace();  // the last holder's may have been freed
  (*idle)->exchangeSettings((*idle)->defaultSettings());
  (*idle)->leased = true;
  Lease lease(*idle);
  lock.unlock();
  detail::BodyStreams::add(lease.channel_, true);
  detail::orderAfterPerThreadStream(*this, lease.channel_->stream);
  return lease;
}

Lease::Lease(std::shared_ptr<StreamHandles> channel) : channel_(std::move(channel)) {}

Lease& Lease::operator=(Lease&& other) noexcept {
  Lease ending(std::move(other));
  channel_.swap(ending.channel_);
  return *this;
}

Lease::~Lease() {
  if (!channel_ || detail::forked) return;
  const DeviceState& state = DeviceState::of(channel_->device);
  if (detail::usesPerThreadStreams() && detail::cudaIsAvailable() && state.gpu.isLive(channel_->contextId))
    detail::ignoringErrors([&] { detail::orderBeforePerThreadStream(channel_->device, channel_->stream); });
  const std::lock_guard lock(state.mutex);
  channel_->leased = channel_->isKeptByBodies = false;
}

StreamHandles& Lease::channel() const {
  if (!channel_) detail::throwInvalid("this lease was moved from");
  detail::requireNotForked();
  if (!DeviceState::of(channel_->device).gpu.isLive(channel_->contextId)) {
    detail::throwInvalid("this lease ended when other code reset GPU {}; take a new one",
                         channel_->device.id());
  }
  detail::BodyStreams::add(channel_, false);
  return *channel_;
}

Device& Lease::device() const { return channel().device; }
cudaStream_t Lease::stream() { return channel().stream; }

cublasHandle_t Lease::cublas() {
  if (!channel().cublas) {
    const DeviceGuard guard(device());
    channel_->makeCublas();
  }
  return channel_->cublas;
}

cusparseHandle_t Lease::cusparse() {
  if (!channel().cusparse) {
    const DeviceGuard guard(device());
    channel_->makeCusparse();
  }
  return channel_->cusparse;
}

void Lease::synchronize() {
  const DeviceGuard guard(device());
  check(cudaStreamSynchronize(stream()), "waiting for a lease's work");
}

}  // namespace gpuctx
