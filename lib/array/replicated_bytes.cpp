// Broadcasts and sums cut the array into segments, and give each to one device: it takes the segment in or
// adds it up, and the others fetch it from there. So all links work at once, and none carries more than twice
// the array.

#include <gpuctx/replicated_array.hpp>

#include <algorithm>
#include <utility>

#include "array/collective.hpp"
#include "context/context_state.hpp"
#include "copy/copy_batch.hpp"
#include "copy/errands.hpp"
#include "core/bytes.hpp"
#include "memory/memory_ref.hpp"

namespace gpuctx::detail {
namespace {

/// A shorter segment would cost more in calls than it saves.
constexpr std::size_t leastSegmentBytes = std::size_t{4} << 20;
constexpr Index segmentGranule = 64;

std::vector<Device*> devicesOf(const std::vector<DeviceMemory>& copies) {
  std::vector<Device*> devices(copies.size());
  std::ranges::transform(copies, devices.begin(), [](const DeviceMemory& copy) { return &copy.device(); });
  return devices;
}

}  // namespace

struct ReplicatedBytes::Segment {
  std::size_t owner;  ///< a position in `copies_`
  Device* device;
  std::size_t offset;
  std::size_t bytes;
  const std::byte* values;  ///< on that device

  Move to(const DeviceMemory& copy) const {
    std::byte* target = copy.data() + offset;
    return {&copy.device(), target, device, values, target == values ? 0 : bytes};
  }
};

ReplicatedBytes::ReplicatedBytes(const Split* devices, Index count, std::size_t elementBytes)
    : count_(count), elementBytes_(elementBytes) {
  bytesOf(count, elementBytes, "elements");
  std::vector<Device*> holders;
  if (!devices) holders = ContextState::instance().readyOrNone();
  for (const Share& share : devices ? *devices : Split())
    holders.push_back(&GpuContext::instance().device(share.device));
  totals_.resize(holders.size());
  collectively("making a ReplicatedArray", holders, [&] {
    for (Device* device : holders) fillWithZeros(copies_.emplace_back(*device, nullptr, count, elementBytes));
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

DeviceList ReplicatedBytes::devices() const { return DeviceList(devicesOf(copies_)); }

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
  const auto offer = [&](const DeviceMemory& copy) {
    const auto ordinal = [](const DeviceMemory* owner) { return owner->device().ordinal(); };
    if (!std::ranges::contains(owners, ordinal(&copy), ordinal)) owners.push_back(&copy);
  };
  if (first) offer(copyOn(*first));
  std::ranges::for_each(copies_, offer);

  const auto count = static_cast<Index>(std::clamp<std::size_t>(bytes / leastSegmentBytes, 1, owners.size()));
  const std::size_t each = divideUp(divideUp(count_, count), segmentGranule) * segmentGranule * elementBytes_;
  std::vector<Segment> list;
  for (std::size_t offset = 0; offset < bytes; offset += each) {
    const DeviceMemory* copy = owners[list.size()];
    list.push_back({static_cast<std::size_t>(copy - copies_.data()), &copy->device(), offset,
                    std::min(each, bytes - offset), copy->data() + offset});
  }
  return list;
}

void ReplicatedBytes::broadcast(const void* values, std::size_t count) {
  requireSize(count, size(), "broadcast");
  const Location location = locate(values, count * elementBytes_, "the array");
  collectively("broadcast", devicesOf(copies_), [&] {
    std::vector<Errand> errands;
    std::vector<Move> moves;
    for (const Segment& segment : segments(nullptr)) {
      for (const DeviceMemory& copy : copies_) {
        const Move move = segment.to(copy);
        // With no link to the owner, the host is nearer.
        if (move.to != move.from && move.to->openPeer(*move.from).direct()) {
          moves.push_back(move);
        } else {
          errands.push_back(
              {move.to, move.target, static_cast<const std::byte*>(values) + segment.offset, segment.bytes});
        }
      }
    }
    runErrands(errands, Direction::up, devicesOf(copies_), location);
    queueMoves(moves);
  });
}

void ReplicatedBytes::broadcast(const Device& source) {
  const std::vector<Segment> list = segments(&source);
  collectively("broadcast", devicesOf(copies_), [&] {
    std::vector<Move> toOwners;
    std::vector<Move> toOthers;
    for (const Segment& segment : list) {
      Segment original = segment;
      original.device = list.front().device;
      original.values = on(source) + segment.offset;
      toOwners.push_back(original.to(copies_[segment.owner]));
      for (const DeviceMemory& copy : copies_) {
        if (&copy.device() != &source) toOthers.push_back(segment.to(copy));
      }
    }
    queueMoves(toOwners);
    queueMoves(toOthers);
  });
}

void ReplicatedBytes::allGather(const SpreadBytes& spread) {
  requireSize(spread.size(), size(), "allGather");
  const std::size_t itemBytes = spread.options().perItem * elementBytes_;
  std::vector<Move> moves;
  for (const auto [id, items] : spread.split()) {
    if (items.empty()) continue;
    Device* owner = &GpuContext::instance().device(id);
    const Segment segment{0, owner, (items.begin - spread.split().range().begin) * itemBytes,
                          items.size() * itemBytes, spread.part(*owner, items)};
    for (const DeviceMemory& copy : copies_) moves.push_back(segment.to(copy));
  }
  collectively("allGather", holdersOf(spread.split(), devicesOf(copies_)), [&] { queueMoves(moves); });
}

/// Leaves each segment's values at its sum.
void ReplicatedBytes::addUp(std::size_t realBytes, std::vector<Segment>& segments) {
  if (copies_.size() == 1) return;
  std::vector<Move> moves;
  for (Segment& segment : segments) {
    DeviceMemory& total = totals_[segment.owner];
    if (total.bytes() == 0) total = {*segment.device, nullptr, static_cast<Index>(segments.front().bytes), 1};
    segment.values = total.data();
    for (const DeviceMemory& copy : copies_) {
      moves.push_back({segment.device, total.data(), &copy.device(), copy.data() + segment.offset,
                       segment.bytes, &copy == &copies_.front() ? 0 : realBytes});
    }
  }
  queueMoves(moves);
}

void ReplicatedBytes::sum(std::size_t realBytes, const Device* target) {
  std::vector<Segment> list = segments(target);
  collectively("a sum", devicesOf(copies_), [&] {
    addUp(realBytes, list);
    std::vector<Move> moves;
    for (const Segment& segment : list) {
      for (const DeviceMemory& copy : copies_) {
        if (!target || target == &copy.device()) moves.push_back(segment.to(copy));
      }
    }
    queueMoves(moves);
  });
}

void ReplicatedBytes::sum(std::size_t realBytes, void* values, std::size_t count) {
  requireSize(count, size(), "sumTo");
  if (copies_.empty())
    return copyBytes(values, std::vector<std::byte>(count * elementBytes_).data(), count * elementBytes_);
  const Location location = locate(values, count * elementBytes_, "the array");
  std::vector<Segment> list = segments(nullptr);
  collectively("a sum", devicesOf(copies_), [&] {
    addUp(realBytes, list);
    std::vector<Errand> errands;
    errands.reserve(list.size());
    for (const Segment& segment : list)
      errands.push_back(
          {segment.device, static_cast<std::byte*>(values) + segment.offset, segment.values, segment.bytes});
    runErrands(errands, Direction::down, devicesOf(copies_), location);
  });
}

}  // namespace gpuctx::detail
