#include "context/selection.hpp"

#include <algorithm>

#include "core/errors.hpp"
#include "core/text.hpp"
#include "device/device_state.hpp"

namespace gpuctx::detail {
namespace {

/// Throws for a request for more GPUs, or a later one, than CUDA shows.
[[noreturn]] void throwMissing(const Node& node, const std::string& request) {
  const std::size_t count = node.devices.size();
  if (count == 0) throwNoDevice(fmt::format("{} requested, but there is none: {}", request, node.whyEmpty));
  throwNoDevice(
      fmt::format("{} requested, but only {} {} visible", request, count, count == 1 ? "is" : "are"));
}

Devices firstUsable(const Node& node, std::size_t limit) {
  Devices usable;
  for (Device* device : node.devices) {
    if (usable.size() < limit && provesUsable(*device, true)) usable.push_back(device);
  }
  return usable;
}

/// All the devices of the one GPU whose UUID begins so.
void addByUuid(const Node& node, const std::string& entry, std::vector<int>& ids) {
  const Device* first = nullptr;
  for (const Device* device : node.devices) {
    if (device->uuid().size() < 4 || !device->uuid().substr(4).starts_with(entry.substr(4))) continue;
    if (first && first->ordinal() != device->ordinal()) {
      throwInvalid("'{}' is ambiguous: it begins both {} and {}", entry, first->uuid(), device->uuid());
    }
    first = device;
    ids.push_back(device->id());
  }
  if (first) return;
  std::vector<std::string_view> known(node.devices.size());
  std::ranges::transform(node.devices, known.begin(), &Device::uuid);
  known.erase(std::ranges::unique(known).begin(), known.end());
  if (known.empty()) throwMissing(node, fmt::format("'{}'", entry));
  throwNoDevice(fmt::format("'{}' requested, but the visible GPUs are {}", entry, fmt::join(known, ", ")));
}

}  // namespace

std::string whyUnusable(std::span<Device* const> devices) {
  std::string text;
  for (const Device* device : devices) {
    if (!device->isUsable())
      text += fmt::format("; GPU {} is unusable: {}", device->id(), device->whyUnusable());
  }
  return text;
}

Device& deviceById(const Node& node, int id) {
  if (id < 0) throwInvalid("GPU {} requested, but ids start at 0", id);
  if (id >= std::ssize(node.devices)) throwMissing(node, fmt::format("GPU {}", id));
  return *node.devices[id];
}

bool provesUsable(Device& device, bool retry) {
  DeviceState& state = DeviceState::of(device);
  if (!state.gpu.defect.empty()) return false;
  if (device.isUsable() ? state.gpu.exclusive && !state.isReady() : retry) {
    try {
      state.createMain(false, false);
    } catch (const Error&) {
      return device.isUsable();  // if not, it keeps the reason
    }
  }
  return device.isUsable();
}

void throwUnusable(const Node& node, std::span<Device* const> devices) {
  if (node.devices.empty()) throwNoDevice("a GPU is needed, but there is none: " + node.whyEmpty);
  if (devices.empty()) throwNoDevice("a GPU is needed, but this rank was assigned none");
  throwNoDevice("a usable GPU is needed" + whyUnusable(devices));
}

Devices selectFirst(const Node& node, int count) {
  if (count < 1) throwInvalid("{} GPUs requested, but at least 1 must be active", count);
  if (count > std::ssize(node.devices)) throwMissing(node, fmt::format("{} GPUs", count));
  Devices usable = firstUsable(node, count);
  if (std::ssize(usable) < count) {
    throwNoDevice(fmt::format("{} GPUs requested, but only {} of {} can be used{}", count, usable.size(),
                              node.devices.size(), whyUnusable(node.devices)));
  }
  return usable;
}

Devices selectIds(const Node& node, std::span<const int> ids) {
  if (ids.empty()) throwInvalid("0 GPUs requested, but at least 1 must be active");
  Devices devices;
  for (const int id : ids) {
    Device* device = &deviceById(node, id);
    if (std::ranges::contains(devices, device))
      throwInvalid("GPU {} is requested twice, but may be only once", id);
    devices.push_back(device);
  }
  for (Device* device : devices) {
    if (provesUsable(*device, true)) continue;
    throwNoDevice(
        fmt::format("GPU {} requested, but it cannot be used: {}", device->id(), device->whyUnusable()),
        device->id());
  }
  return devices;
}

Devices selectListed(const Node& node, std::string_view list) {
  const std::vector<std::string> entries = listEntries(list);
  if (entries.size() == 1 && entries[0] == "all") {
    Devices usable = firstUsable(node, node.devices.size());
    if (usable.empty()) throwUnusable(node, node.devices);
    return usable;
  }
  // GROMACS and others read "01" as GPUs 0 and 1.
  if (const auto id = entries.size() == 1 ? wholeNumber(entries[0]) : std::nullopt;
      id && entries[0].size() > 1 && entries[0][0] == '0') {
    throwInvalid("the list of GPUs '{}' is ambiguous: write '{}' for several GPUs, or '{}' for one",
                 entries[0], fmt::join(entries[0], ","), *id);
  }
  std::vector<int> ids;
  for (const std::string& entry : entries) {
    if (entry.starts_with("gpu-") || entry.starts_with("mig-")) {
      addByUuid(node, entry, ids);
      continue;
    }
    const std::size_t dash = entry.find('-');
    const auto first = wholeNumber(entry.substr(0, dash));
    const auto last = dash == entry.npos ? first : wholeNumber(entry.substr(dash + 1));
    if (!first || !last || *last < *first) {
      throwInvalid(
          "the list of GPUs has '{}', but takes \"all\", or ids, rising ranges and UUIDs such as "
          "0,2-3,GPU-8f6e",
          entry);
    }
    deviceById(node, *last);
    for (int id = *first; id <= *last; ++id) ids.push_back(id);
  }
  return selectIds(node, ids);
}

}  // namespace gpuctx::detail
