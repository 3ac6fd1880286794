#include "array/spread_copy.hpp"

#include "array/devices_of.hpp"
#include "core/ranges.hpp"
#include "split/owners.hpp"

namespace gpuctx::detail {

CopyBatch spreadCopy(const SpreadBytes& array, const MemoryRef& values, Direction direction, Index boundary) {
  const Range all = array.split().range();
  const Range given = withHalos(all, boundary);
  const bool isPeriodic = array.options().periodic;
  const auto itemBytes = static_cast<Index>(array.itemBytes());
  const Owners whole({all}, boundary, isPeriodic);
  CopyBatch batch;
  for (Device* device : devicesOf(array.split())) {
    const Range own = array.split().rangeOf(device->id());
    Range items = withOuterHalos(own, boundary, all);
    if (direction == Direction::upload) {
      const Range stored = withHalos(own, array.options().halo);
      items = isPeriodic ? stored : common(stored, given);
    }
    whole.forEachRun(items, [&](std::size_t /*owner*/, Range run, Index first) {
      const MemoryRef part =
          MemoryRef::ownedBy(*device, array.part(*device, own) + (run.begin - own.begin) * itemBytes);
      batch.copy(
          Copy::between(part, values + (first - given.begin) * itemBytes, direction, run.size() * itemBytes));
    });
  }
  return batch;
}

}  // namespace gpuctx::detail
