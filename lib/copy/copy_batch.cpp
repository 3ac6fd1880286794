#include "copy/copy_batch.hpp"

#include <gpuctx/buffer.hpp>

#include <cublas_v2.h>
#include <algorithm>
#include <map>
#include <set>

#include "copy/copy_queue.hpp"
#include "copy/copy_streams.hpp"
#include "copy/ordered_copy.hpp"
#include "copy/route.hpp"
#include "device/default_stream.hpp"
#include "device/handle_scope.hpp"

namespace gpuctx::detail {
namespace {

/// A device's events before and after the peer copies of a batch. Its scope guards them.
struct BatchEvents {
  explicit BatchEvents(Device& device) : before(device.cudaContext()), after(device.cudaContext()) {}
  static BatchEvents& of(Device* device) { return DeviceState::of(*device).objects.get<BatchEvents>(); }

  Event before;
  Event after;
};

Device& deviceOf(const Copy& copy) { return *(copy.to.device ? copy.to : copy.from).device; }

template <class Real, class Axpy>
void addTo(const Copy& copy, Axpy axpy, const void* terms) {
  const Real one = 1;
  check(axpy(copy.to.device->cublas(), static_cast<Index>(copy.bytes() / sizeof(Real)), &one,
             static_cast<const Real*>(terms), 1, reinterpret_cast<Real*>(copy.to.data), 1),
        "adding arrays");
}

}  // namespace

void CopyBatch::copy(const Copy& copy) {
  if (copy.bytes() == 0) return;
  if (!copy.to.device || !copy.from.device) {
    userCopies_.push_back(copy);
  } else if (copy.to.data != copy.from.data) {
    peerCopies_.push_back({copy});
  }
}

void CopyBatch::accumulate(const Copy& copy, std::size_t floatBytes) {
  if (copy.bytes() > 0) peerCopies_.push_back({copy, floatBytes});
}

void CopyBatch::PeerCopy::enqueue(StreamRef stream) const {
  Device& target = *copy.to.device;
  const DeviceGuard guard(target);
  if (floatBytes == 0) return enqueueCopy(copy, target, stream);
  const bool isDirect = target.openPeer(*copy.from.device).direct();
  const DeviceMemory local(target, nullptr, isDirect ? 0 : static_cast<Index>(copy.bytes()), 1);
  if (!isDirect) enqueueCopy({copy.to.at(local.data()), copy.from, copy.bytes()}, target, stream);
  const void* terms = isDirect ? copy.from.data : local.data();
  const HandleScope handles(target);
  floatBytes == sizeof(float) ? addTo<float>(copy, cublasSaxpy_64, terms)
                              : addTo<double>(copy, cublasDaxpy_64, terms);
}

void CopyBatch::enqueuePeerCopies(const std::function<void()>& overlapped) const {
  // For each pair, the copies to the target wait for the source's main stream, which then waits for them.
  std::set<std::pair<Device*, Device*>> pairs;
  for (const PeerCopy& peerCopy : peerCopies_) {
    Device* target = peerCopy.copy.to.device;
    Device* source = peerCopy.copy.from.device;
    target->openPeer(*source);  // testing a new link blocks, so it comes before any event
    if (target != source) pairs.emplace(target, source);
    // Overlapped copies are on a side stream, so they must be ordered with the target's main stream too.
    if (overlapped) pairs.emplace(target, target);
  }
  const auto streamOf = [&](Device* target) -> StreamRef {
    if (overlapped) return CopyStreams::of(*target).peer;
    return StreamRef::mainOf(*target);
  };
  // All events are recorded before any stream waits, so that no device waits for another's copies.
  std::set<Device*> targets;
  std::set<Device*> recorded;
  std::vector<StreamRef> streams;
  for (const auto& [target, source] : pairs) {
    if (recorded.insert(source).second) BatchEvents::of(source).before.record(StreamRef::mainOf(*source));
    if (targets.insert(target).second) streams.push_back(streamOf(target));
  }
  if (overlapped) overlapped();
  for (const auto& [target, source] : pairs) streamOf(target).wait(BatchEvents::of(source).before);

  synchronizeOnError(streams, [&] {
    for (const PeerCopy& peerCopy : peerCopies_) peerCopy.enqueue(streamOf(peerCopy.copy.to.device));
    for (Device* target : targets) BatchEvents::of(target).after.record(streamOf(target));
    for (const auto& [target, source] : pairs) StreamRef::mainOf(*source).wait(BatchEvents::of(target).after);
  });
}

void CopyBatch::enqueueUserCopies() const {
  if (userCopies_.size() == 1) {
    Device& device = deviceOf(userCopies_.front());
    return enqueueCopy(userCopies_.front(), device, StreamRef::mainOf(device));
  }
  const auto keyOf = [](const Copy& copy) {
    return std::pair(&deviceOf(copy), copy.to.device ? Direction::upload : Direction::download);
  };
  std::map<std::pair<Device*, Direction>, std::size_t> bytes;
  for (const Copy& copy : userCopies_) bytes[keyOf(copy)] += copy.bytes();
  std::map<std::pair<Device*, Direction>, CopyQueue> queues;
  std::vector<CopyQueue*> list;
  for (const auto& [key, total] : bytes) {
    const auto [device, direction] = key;
    list.push_back(
        &queues.try_emplace(key, *device, direction, StreamRef::mainOf(*device), total).first->second);
  }
  for (const Copy& copy : userCopies_) queues.at(keyOf(copy)).push(copy);
  CopyQueue::flush(list);
}

void CopyBatch::enqueue(const std::function<void()>& overlapped) const {
  enqueueUserCopies();
  enqueuePeerCopies(overlapped);
}

void CopyBatch::run(const DeviceScope& scope) const {
  // copyAndWait itself waits for the streams of a whole GPU, so one copy on one such GPU needs nothing else.
  const bool isOneCopyOnOneGpu =
      userCopies_.size() == 1 && scope.devices().size() == 1 && hasBlockingStreams(*scope.devices().front());
  if (!isOneCopyOnOneGpu) scope.synchronize();

  // If the user's memory is on a GPU, copyAndWait also waits for that GPU's work.
  const auto isBetweenGpus = [](const Copy& copy) { return copy.to.gpu && copy.from.gpu; };
  if (isOneCopyOnOneGpu || std::ranges::any_of(userCopies_, isBetweenGpus)) {
    for (const Copy& copy : userCopies_) {
      Node& node = copy.gpu()->node;
      copyAndWait(node, Copy::checked(node, copy.to.data, 0, copy.from.data, 0, copy.bytes(), 1));
    }
    return;
  }

  Devices devices;
  for (const Copy& copy : userCopies_) {
    if (!std::ranges::contains(devices, &deviceOf(copy))) devices.push_back(&deviceOf(copy));
  }
  const std::vector<StreamRef> streams = mainStreamsOf(devices);
  synchronizeOnError(streams, [&] {
    enqueueUserCopies();
    // A download to pageable memory has finished already.
    if (!std::ranges::all_of(userCopies_, &Copy::isPageableDownload))
      std::ranges::for_each(streams, &StreamRef::synchronize);
  });
}

}  // namespace gpuctx::detail
