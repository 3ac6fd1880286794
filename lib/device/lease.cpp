#include <gpuctx/lease.hpp>

#include <gpuctx/detail/per_thread_order.hpp>

#include <algorithm>

#include "core/errors.hpp"
#include "device/body_streams.hpp"
#include "device/default_stream.hpp"
#include "device/device_state.hpp"
#include "thread/process.hpp"

namespace gpuctx {

using detail::StreamHandles;

Lease Device::lease() {
  const DeviceGuard guard(*this);
  // A stream stays in a capture until that ends. Until then, only the bodies in that capture may reuse it.
  const detail::CaptureId capture =
      detail::thisThread.body ? detail::StreamRef::mainOf(*this).captureId() : 0;
  std::unique_lock lock(state_.mutex);
  auto idle = std::ranges::find_if(state_.leases, [&](const auto& handles) {
    if (handles->isLeased) return false;
    const detail::CaptureId own = handles->stream.captureId();
    return own == 0 || own == capture;
  });
  if (idle == state_.leases.end()) {
    std::shared_ptr<StreamHandles> handles = state_.createStreamHandles();
    // See orderAllStreamsAfterMain.
    if (isSlice() && state_.main) handles->stream.waitIfSameCapture(state_.main->stream);
    idle = state_.leases.insert(idle, std::move(handles));
  }
  (*idle)->resetWorkspace();  // the previous user's may have been freed
  (*idle)->exchangeSettings((*idle)->defaultSettings());
  (*idle)->isLeased = true;
  Lease lease(*idle);
  lock.unlock();
  detail::BodyStreams::add(lease.handles_, true);
  detail::orderAfterPerThreadStream(*this, lease.handles_->stream.handle);
  return lease;
}

Lease::Lease(std::shared_ptr<StreamHandles> handles) : handles_(std::move(handles)) {}

Lease& Lease::operator=(Lease&& other) noexcept {
  Lease old(std::move(other));
  handles_.swap(old.handles_);
  return *this;
}

Lease::~Lease() {
  if (!handles_ || detail::forked) return;
  Device& owner = handles_->device;
  if (detail::usesPerThreadStreams() && detail::cudaIsAvailable() && handles_->isLive())
    detail::ignoringErrors([&] { detail::orderBeforePerThreadStream(owner, handles_->stream.handle); });
  const std::lock_guard lock(detail::DeviceState::of(owner).mutex);
  handles_->isLeased = handles_->isUsedByBodies = false;
}

StreamHandles& Lease::handles() const {
  if (!handles_) detail::throwInvalid("this lease was moved from");
  detail::requireNotForked();
  if (!handles_->isLive()) {
    detail::throwInvalid("this lease became invalid when other code reset GPU {}; take a new one",
                         handles_->device.id());
  }
  detail::BodyStreams::add(handles_, false);
  return *handles_;
}

Device& Lease::device() const { return handles().device; }

cudaStream_t Lease::stream() { return handles().stream.handle; }

cublasHandle_t Lease::cublas() {
  if (!handles().cublas) {
    const DeviceGuard guard(device());
    handles_->createCublas();
  }
  return handles_->cublas;
}

cusparseHandle_t Lease::cusparse() {
  if (!handles().cusparse) {
    const DeviceGuard guard(device());
    handles_->createCusparse();
  }
  return handles_->cusparse;
}

void Lease::synchronize() {
  const DeviceGuard guard(device());
  handles_->stream.synchronize();
}

}  // namespace gpuctx
