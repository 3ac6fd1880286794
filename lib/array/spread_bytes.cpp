#include <gpuctx/spread_array.hpp>

#include <algorithm>
#include <map>
#include <utility>

#include "array/devices_of.hpp"
#include "array/spread_copy.hpp"
#include "context/context_state.hpp"
#include "core/bytes.hpp"
#include "core/ranges.hpp"
#include "memory/device_memory.hpp"
#include "split/memory_limit.hpp"
#include "split/owners.hpp"

namespace gpuctx::detail {
namespace {

Device& deviceOf(const Share& share) { return GpuContext::instance().device(share.device); }

/// The number of halo items beyond each end of the array that hold boundary values. A move must keep them.
Index boundaryItems(const SpreadOptions& options) { return options.periodic ? 0 : options.halo; }

std::vector<Range> rangesOf(const Split& split) {
  std::vector<Range> ranges(split.size());
  std::ranges::transform(split, ranges.begin(), &Share::range);
  return ranges;
}

/// Scatters or gathers, and waits. The scope has the array's devices.
void copyAllItems(const DeviceScope& scope, const SpreadBytes& array, const void* values, Direction direction,
                  Index boundary = 0) {
  const std::size_t bytes = withHalos(array.split().range(), boundary).size() * array.itemBytes();
  const MemoryRef memory = MemoryRef::locate(ContextState::instance().node(), values, bytes, "the array");
  spreadCopy(array, memory, direction, boundary).run(scope);
}

}  // namespace

/// Where the items of an array lie under one split.
struct SpreadBytes::Layout {
  const SpreadBytes& array;
  const Split& split;
  const std::vector<DeviceMemory>& parts;
  Owners owners{rangesOf(split), array.options_.halo, array.options_.periodic};

  Index halo() const { return array.options_.halo; }
  std::size_t bytes(Range items) const { return static_cast<std::size_t>(items.size()) * array.itemBytes_; }
  /// The items that a share has room for.
  Range stored(std::size_t share) const { return withHalos(split[share].range, halo()); }
  std::byte* at(std::size_t share, Index item) const {
    return array.at(parts[share], split[share].range, item);
  }

  /// Adds the copies that bring some items from their owners to `target`.
  void fetch(Range items, const MemoryRef& target, CopyBatch& batch) const {
    owners.forEachRun(items, [&](std::size_t share, Range run, Index first) {
      const MemoryRef source = MemoryRef::ownedBy(deviceOf(split[share]), at(share, first));
      batch.copy({target + bytes({items.begin, run.begin}), source, bytes(run)});
    });
  }

  /// Adds the copies that fill one share's halos.
  void fetchHalos(std::size_t share, CopyBatch& batch) const {
    if (split[share].range.empty()) return;
    for (const Range items : {Range{stored(share).begin, owners.owned(share).begin},
                              Range{owners.owned(share).end, stored(share).end}})
      fetch(items, MemoryRef::ownedBy(deviceOf(split[share]), at(share, items.begin)), batch);
  }

  /// Whether the parts can be allocated once the old ones have been freed.
  bool trimPoolsAndCheckFit(const std::vector<DeviceMemory>& old) const {
    std::map<int, Index> needed;  // by ordinal
    for (const DeviceMemory& part : old) {
      if (part.bytes() > 0) needed[part.device().ordinal()] -= static_cast<Index>(part.bytes());
    }
    return std::ranges::all_of(devicesOf(split), [&](Device* device) {
      Index& more = needed[device->ordinal()];
      more += static_cast<Index>(bytes(withHalos(split.rangeOf(device->id()), halo())));
      trimPool(*device);  // so that freeBytes counts the cached memory, except for gaps between buffers
      return std::cmp_less_equal(more, allocatableBytes(device->memory().freeBytes));
    });
  }

  DeviceMemory allocate(std::size_t share) const {
    const Index items = split[share].range.empty() ? 0 : stored(share).size();
    return {deviceOf(split[share]), nullptr, items, array.itemBytes_};
  }
};

SpreadBytes::SpreadBytes(Split split, const SpreadOptions& options, std::size_t elementBytes)
    : split_(std::move(split)), options_(options) {
  requirePositive(options.perItem, "perItem");
  itemBytes_ = bytesOf(options.perItem, elementBytes, "elements per item");
  // These throw if a size would overflow. The factor leaves room for both halos, and for indices beyond them.
  bytesOf(options.halo, bytesOf(4, itemBytes_, "items"), "halo items");
  bytesOf(split_.range().size(), itemBytes_, "items");
  if (Index end = 0; __builtin_add_overflow(split_.range().end, 2 * options.halo, &end))
    throwInvalid("a halo of {} items runs past the largest Index", options.halo);
  DeviceScope("creating a SpreadArray", devicesOf(split_)).enqueue([&] {
    for (std::size_t share = 0; share < split_.size(); ++share)
      fillWithZeros(parts_.emplace_back(Layout{*this, split_, parts_}.allocate(share)));
  });
}

SpreadBytes::SpreadBytes(SpreadBytes&& other) noexcept { *this = std::move(other); }
SpreadBytes::~SpreadBytes() = default;

SpreadBytes& SpreadBytes::operator=(SpreadBytes&& other) noexcept {
  split_ = std::exchange(other.split_, {});
  parts_ = std::exchange(other.parts_, {});
  onHost_ = std::exchange(other.onHost_, {});
  options_ = other.options_;
  itemBytes_ = other.itemBytes_;
  return *this;
}

void SpreadBytes::requireOnDevices() const {
  if (!onHost_.empty())
    throwInvalid(
        "a move of this array failed, and left its items in host memory; gather them, or move it again");
}

std::byte* SpreadBytes::at(const DeviceMemory& part, Range owned, Index item) const {
  return part.data() + (item - owned.begin + options_.halo) * itemBytes_;
}

std::byte* SpreadBytes::part(const Device& device, Range range) const {
  requireOnDevices();
  const auto share = std::ranges::find(split_, device.id(), &Share::device);
  const Range owned = share == split_.end() ? Range{} : share->range;
  if (range.begin < owned.begin || range.end > owned.end || range.end < range.begin ||
      share == split_.end()) {
    throwInvalid("GPU {} asked for items [{}, {}) of an array, but owns {}; the array is on another split",
                 device.id(), range.begin, range.end,
                 owned.empty() ? "none" : fmt::format("[{}, {})", owned.begin, owned.end));
  }
  if (owned.empty()) return nullptr;
  return at(parts_[share - split_.begin()], owned, range.begin);
}

void SpreadBytes::requireAllItems(const char* call) const {
  if (split_.spansRanks())
    throwInvalid(
        "{0} would see only this rank's items, since the array is on a Cluster's split; call the Cluster's "
        "{0}",
        call);
}

void SpreadBytes::scatter(const void* values, std::size_t count) {
  requireSize(count, size(), "scatter");
  copyAllItems(DeviceScope("scatter", devicesOf(split_)), *this, values, Direction::upload);
  // If the first or last share is narrower than the halo, its neighbour's halo passes the end of the array.
  // The upload does not fill that part, so it is copied from the boundary values of the share at the end.
  const Range all = split_.range();
  const auto innerHaloPassesEnd = [&](const Share& share) {
    const Range stored = withHalos(share.range, options_.halo);
    return !share.range.empty() && ((stored.begin < all.begin && share.range.begin > all.begin) ||
                                    (stored.end > all.end && share.range.end < all.end));
  };
  if (!options_.periodic && std::ranges::any_of(split_, innerHaloPassesEnd)) exchangeHalos();
}

void SpreadBytes::gather(void* values, std::size_t count) const {
  requireSize(count, size(), "gather");
  const DeviceScope scope("gather", devicesOf(split_));
  if (onHost_.empty()) return copyAllItems(scope, *this, values, Direction::download);
  copyBytes(values, &onHost_[boundaryItems(options_) * itemBytes_], split_.range().size() * itemBytes_);
}

void SpreadBytes::exchangeHalos() {
  requireOnDevices();
  DeviceScope("exchangeHalos", devicesOf(split_)).enqueue([&] {
    const Layout layout{*this, split_, parts_};
    CopyBatch batch;
    for (std::size_t share = 0; share < split_.size(); ++share) layout.fetchHalos(share, batch);
    batch.enqueue();
  });
}

void SpreadBytes::moveTo(const Split& split) {
  requireSameItems(split_.range(), split.range());
  if (!onHost_.empty()) return moveThroughHost(split);
  try {
    moveDirectly(split);
  } catch (const Error& error) {
    if (error.kind() != Error::Kind::outOfMemory || !Layout{*this, split, {}}.trimPoolsAndCheckFit(parts_))
      throw;
    moveThroughHost(split);
  }
}

/// For when a device has no room for its old and its new part at once.
void SpreadBytes::moveThroughHost(const Split& split) {
  const DeviceScope scope("moveTo", devicesOf(split, devicesOf(split_)));
  if (onHost_.empty()) {
    std::vector<std::byte> items(withHalos(split_.range(), boundaryItems(options_)).size() * itemBytes_);
    copyAllItems(scope, *this, items.data(), Direction::download, boundaryItems(options_));
    onHost_ = std::move(items);
    parts_.clear();
  }
  SpreadBytes next;
  next.options_ = options_;
  next.itemBytes_ = itemBytes_;
  next.parts_.reserve(split.size());
  next.split_ = split;
  for (std::size_t share = 0; share < split.size(); ++share)
    next.parts_.push_back(Layout{next, split, next.parts_}.allocate(share));
  copyAllItems(scope, next, onHost_.data(), Direction::upload, boundaryItems(options_));
  *this = std::move(next);
}

void SpreadBytes::moveDirectly(const Split& split) {
  Split next = split;
  // Declared here, so that after a failure it is freed only once the devices have been synchronized.
  std::vector<DeviceMemory> parts(split.size());
  DeviceScope("moveTo", devicesOf(split, devicesOf(split_))).enqueue([&] {
    const Layout before{*this, split_, parts_};
    const Layout after{*this, next, parts};
    const auto oldPosition = [&](const Share& share) -> std::size_t {
      return std::ranges::find(split_, share) - split_.begin();
    };
    const auto isUnchanged = [&](const Share& share) { return oldPosition(share) < split_.size(); };
    CopyBatch batch;
    for (std::size_t share = 0; share < next.size(); ++share) {
      if (next[share].range.empty()) continue;
      if (isUnchanged(next[share])) {
        before.fetchHalos(oldPosition(next[share]), batch);
      } else {
        parts[share] = after.allocate(share);
        before.fetch(after.stored(share), MemoryRef::ownedBy(deviceOf(next[share]), parts[share].data()),
                     batch);
      }
    }
    batch.enqueue();
    for (std::size_t share = 0; share < next.size(); ++share) {
      if (isUnchanged(next[share])) parts[share] = std::move(parts_[oldPosition(next[share])]);
    }
    parts_.swap(parts);
    std::swap(split_, next);
  });
}

bool SpreadBytes::rebalance(Balancer& balancer, std::initializer_list<SpreadBytes*> arrays) {
  for (const SpreadBytes* array : arrays) requireSameItems(array->split_.range(), balancer.split().range());
  bool moved = balancer.rebalance();
  const Split split = balancer.split();
  for (SpreadBytes* array : arrays) {
    if (array->split_ == split && array->onHost_.empty()) continue;
    array->moveTo(split);
    moved = true;
  }
  return moved;
}

}  // namespace gpuctx::detail
