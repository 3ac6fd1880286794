// Broadcasts and sums cut the array into segments, and give each to one device. That owner receives the
// segment or adds it up, and the other devices copy it from there. So all links work at once, and none
// carries more than twice the array.

#include <gpuctx/replicated_array.hpp>

#include <algorithm>
#include <utility>

#include "array/devices_of.hpp"
#include "context/context_state.hpp"
#include "copy/copy_batch.hpp"
#include "core/bytes.hpp"
#include "memory/device_memory.hpp"

namespace gpuctx::detail {
namespace {

constexpr Index segmentGranule = 64;

Devices ownersOf(const std::vector<DeviceMemory>& copies) {
  Devices devices(copies.size());
  std::ranges::transform(copies, devices.begin(), [](const DeviceMemory& copy) { return &copy.device(); });
  return devices;
}

}  // namespace

struct ReplicatedBytes::Segment {
  std::size_t owner;  ///< a position in `copies_`
  std::size_t offset;
  std::size_t bytes;
  MemoryRef values;

  MemoryRef in(const DeviceMemory& copy) const {
    return MemoryRef::ownedBy(copy.device(), copy.data() + offset);
  }
  Copy to(const DeviceMemory& copy) const { return {in(copy), values, bytes}; }
};

ReplicatedBytes::ReplicatedBytes(const Split* devices, Index count, std::size_t elementBytes)
    : count_(count), elementBytes_(elementBytes) {
  bytesOf(count, elementBytes, "elements");
  Devices list;
  if (!devices) list = ContextState::instance().readyOrNone();
  for (const Share& share : devices ? *devices : Split())
    list.push_back(&GpuContext::instance().device(share.device));
  totals_.resize(list.size());
  DeviceScope("creating a ReplicatedArray", list).enqueue([&] {
    for (Device* device : list) fillWithZeros(copies_.emplace_back(*device, nullptr, count, elementBytes));
  });
}

ReplicatedBytes::ReplicatedBytes(ReplicatedBytes&& other) noexcept { *this = std::move(other); }
ReplicatedBytes::~ReplicatedBytes() = default;

ReplicatedBytes& ReplicatedBytes::operator=(ReplicatedBytes&& other) noexcept {
  count_ = std::exchange(other.count_, 0);
  elementBytes_ = other.elementBytes_;
  copies_ = std::exchange(other.copies_, {});
  totals_ = std::exchange(other.totals_, {});
  return *this;
}

DeviceList ReplicatedBytes::devices() const { return DeviceList(ownersOf(copies_)); }

const DeviceMemory& ReplicatedBytes::copyOn(const Device& device) const {
  const auto found =
      std::ranges::find(copies_, &device, [](const DeviceMemory& copy) { return &copy.device(); });
  if (found == copies_.end()) throwInvalid("GPU {} has no copy of this array", device.id());
  return *found;
}

/// The first segment is that of `first`, if it is given.
std::vector<ReplicatedBytes::Segment> ReplicatedBytes::segments(const Device* first) const {
  if (first) copyOn(*first);
  if (count_ == 0 || copies_.empty()) return {};
  const std::size_t bytes = copies_.front().bytes();
  // Slices share their GPU's links, so one of them is enough.
  std::vector<const DeviceMemory*> owners;
  const auto addOwner = [&](const DeviceMemory& copy) {
    const auto ordinal = [](const DeviceMemory* owner) { return owner->device().ordinal(); };
    if (!std::ranges::contains(owners, ordinal(&copy), ordinal)) owners.push_back(&copy);
  };
  if (first) addOwner(copyOn(*first));
  std::ranges::for_each(copies_, addOwner);

  const auto count =
      static_cast<Index>(std::clamp<std::size_t>(bytes / tuning::minSegmentBytes, 1, owners.size()));
  const std::size_t each = divideUp(divideUp(count_, count), segmentGranule) * segmentGranule * elementBytes_;
  std::vector<Segment> list;
  for (std::size_t offset = 0; offset < bytes; offset += each) {
    const DeviceMemory* copy = owners[list.size()];
    list.push_back({static_cast<std::size_t>(copy - copies_.data()), offset, std::min(each, bytes - offset),
                    MemoryRef::ownedBy(copy->device(), copy->data() + offset)});
  }
  return list;
}

void ReplicatedBytes::broadcast(const void* values, std::size_t count) {
  requireSize(count, size(), "broadcast");
  const MemoryRef source = MemoryRef::locate(ContextState::instance().node(), values, bytes(), "the array");
  const DeviceScope scope("broadcast", ownersOf(copies_));
  scope.enqueue([&] {
    CopyBatch fromSource;
    CopyBatch fromOwners;
    for (const Segment& segment : segments(nullptr)) {
      Device& owner = *segment.values.device;
      for (const DeviceMemory& copy : copies_) {
        // Without a peer link, a copy from the owner would go through the host anyway.
        if (&copy.device() != &owner && copy.device().openPeer(owner).direct()) {
          fromOwners.copy(segment.to(copy));
        } else {
          fromSource.copy({segment.in(copy), source + segment.offset, segment.bytes});
        }
      }
    }
    fromSource.run(scope);
    fromOwners.enqueue();
  });
}

void ReplicatedBytes::broadcast(const Device& source) {
  const std::vector<Segment> list = segments(&source);
  DeviceScope("broadcast", ownersOf(copies_)).enqueue([&] {
    CopyBatch toOwners;
    CopyBatch toOthers;
    for (const Segment& segment : list) {
      toOwners.copy({segment.values, segment.in(copyOn(source)), segment.bytes});
      for (const DeviceMemory& copy : copies_) {
        if (&copy.device() != &source) toOthers.copy(segment.to(copy));
      }
    }
    toOwners.enqueue();
    toOthers.enqueue();
  });
}

void ReplicatedBytes::allGather(const SpreadBytes& spread) {
  requireSize(spread.size(), size(), "allGather");
  const std::size_t itemBytes = spread.options().perItem * elementBytes_;
  CopyBatch batch;
  for (Device* owner : devicesOf(spread.split())) {
    const Range items = spread.split().rangeOf(owner->id());
    const Segment segment{.owner = 0,
                          .offset = (items.begin - spread.split().range().begin) * itemBytes,
                          .bytes = items.size() * itemBytes,
                          .values = MemoryRef::ownedBy(*owner, spread.part(*owner, items))};
    for (const DeviceMemory& copy : copies_) batch.copy(segment.to(copy));
  }
  DeviceScope("allGather", devicesOf(spread.split(), ownersOf(copies_))).enqueue([&] { batch.enqueue(); });
}

/// Queues the sum of each segment on its owner, and points the segment's values at the result.
void ReplicatedBytes::addUp(std::size_t realBytes, std::vector<Segment>& segments) {
  if (copies_.size() == 1) return;
  CopyBatch batch;
  for (Segment& segment : segments) {
    DeviceMemory& total = totals_[segment.owner];
    if (total.bytes() == 0)
      total = {*segment.values.device, nullptr, static_cast<Index>(segments.front().bytes), 1};
    segment.values.data = total.data();
    for (const DeviceMemory& copy : copies_) {
      const Copy term(segment.values, segment.in(copy), segment.bytes);
      &copy == &copies_.front() ? batch.copy(term) : batch.accumulate(term, realBytes);
    }
  }
  batch.enqueue();
}

void ReplicatedBytes::sum(std::size_t realBytes, const Device* target) {
  std::vector<Segment> list = segments(target);
  DeviceScope("a sum", ownersOf(copies_)).enqueue([&] {
    addUp(realBytes, list);
    CopyBatch batch;
    for (const Segment& segment : list) {
      for (const DeviceMemory& copy : copies_) {
        if (!target || target == &copy.device()) batch.copy(segment.to(copy));
      }
    }
    batch.enqueue();
  });
}

void ReplicatedBytes::sum(std::size_t realBytes, void* values, std::size_t count) {
  requireSize(count, size(), "sumTo");
  if (copies_.empty()) return copyBytes(values, std::vector<std::byte>(bytes()).data(), bytes());
  const MemoryRef target = MemoryRef::locate(ContextState::instance().node(), values, bytes(), "the array");
  std::vector<Segment> list = segments(nullptr);
  const DeviceScope scope("a sum", ownersOf(copies_));
  scope.enqueue([&] {
    addUp(realBytes, list);
    CopyBatch batch;
    for (const Segment& segment : list) batch.copy({target + segment.offset, segment.values, segment.bytes});
    batch.run(scope);
  });
}

}  // namespace gpuctx::detail
