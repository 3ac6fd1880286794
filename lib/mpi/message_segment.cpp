#include "mpi/message_segment.hpp"

#include "core/ranges.hpp"

namespace gpuctx::detail {
namespace {

/// `held(range)` returns the items to include for a share with that range.
void appendSegments(const SpreadBytes& array, Range items, Index offset, MessageSegments& segments,
                    const auto& held) {
  const auto itemBytes = static_cast<Index>(array.itemBytes());
  for (const auto [id, range] : array.split()) {
    const Range both = common(items, held(range));
    if (range.empty() || both.empty()) continue;
    Device& device = GpuContext::instance().device(id);
    const Index begin = offset + (both.begin - items.begin) * itemBytes;
    segments.push_back({&device,
                        array.part(device, range) + (both.begin - range.begin) * itemBytes,
                        {begin, begin + both.size() * itemBytes}});
  }
}

}  // namespace

std::vector<Device*> devicesOf(const ReplicatedBytes& array) {
  std::vector<Device*> devices;
  for (Device& device : array.devices()) devices.push_back(&device);
  return devices;
}

MessageSegments firstCopyOf(const ReplicatedBytes& array) {
  const DeviceList devices = array.devices();
  if (devices.empty()) return {};
  Device& first = *devices.begin();
  return {{&first, array.on(first), {0, static_cast<Index>(array.bytes())}}};
}

void replicateFirstCopy(ReplicatedBytes& array) {
  const DeviceList devices = array.devices();
  if (devices.size() < 2) return;
  array.broadcast(*devices.begin());
  for (Device& device : devices) device.synchronize();
}

void appendSource(const SpreadBytes& array, Range items, Index offset, MessageSegments& segments) {
  const Range all = array.split().range();
  const Index halo = array.options().halo;
  appendSegments(array, items, offset, segments,
                 [&](Range range) { return withOuterHalos(range, halo, all); });
}

void appendTarget(const SpreadBytes& array, Range items, Index offset, MessageSegments& segments) {
  const Index halo = array.options().halo;
  appendSegments(array, items, offset, segments, [&](Range range) { return withHalos(range, halo); });
}

}  // namespace gpuctx::detail
