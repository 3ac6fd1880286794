#include "context/selection.hpp"

#include <algorithm>

#include "core/reject.hpp"
#include "core/text.hpp"
#include "device/device_state.hpp"

namespace gpuctx::detail {
namespace {

std::string visible(const Inventory& inventory) {
  const std::size_t count = inventory.devices.size();
  if (count == 0) return "there is none: " + inventory.whyEmpty;
  return count == 1 ? "only 1 is visible" : fmt::format("only {} are visible", count);
}

std::vector<Device*> firstUsable(const Inventory& inventory, std::size_t most) {
  std::vector<Device*> usable;
  for (Device* device : inventory.devices) {
    if (usable.size() < most && provesUsable(*device, true)) usable.push_back(device);
  }
  return usable;
}

/// All the devices of the one GPU whose UUID begins so.
void addByUuid(const Inventory& inventory, const std::string& entry, std::vector<int>& ids) {
  const Device* first = nullptr;
  for (const Device* device : inventory.devices) {
    if (device->uuid().size() < 4 || !device->uuid().substr(4).starts_with(entry.substr(4))) continue;
    if (first && first->ordinal() != device->ordinal()) {
      reject("'{}' is ambiguous: it begins both {} and {}", entry, first->uuid(), device->uuid());
    }
    first = device;
    ids.push_back(device->id());
  }
  if (first) return;
  std::vector<std::string_view> known(inventory.devices.size());
  std::ranges::transform(inventory.devices, known.begin(), &Device::uuid);
  known.erase(std::ranges::unique(known).begin(), known.end());
  if (known.empty()) reject("'{}' requested, but {}", entry, visible(inventory));
  reject("'{}' requested, but the visible GPUs are {}", entry, fmt::join(known, ", "));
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

Device& deviceById(const Inventory& inventory, int id) {
  if (id < 0) reject("GPU {} requested, but ids start at 0", id);
  if (id >= std::ssize(inventory.devices)) reject("GPU {} requested, but {}", id, visible(inventory));
  return *inventory.devices[id];
}

bool provesUsable(Device& device, bool retry) {
  DeviceState& state = DeviceState::of(device);
  if (!state.gpu.defect.empty()) return false;
  if (device.isUsable() ? state.gpu.exclusive && !state.isReady() : retry) {
    try {
      state.makeMain(false, false);
    } catch (const Error&) {
      return false;  // the device keeps the reason
    }
  }
  return device.isUsable();
}

void rejectUnusable(const Inventory& inventory, std::span<Device* const> devices) {
  if (inventory.devices.empty()) reject("a GPU is needed, but {}", visible(inventory));
  if (devices.empty()) reject("a GPU is needed, but this rank was dealt none");
  reject("a usable GPU is needed{}", whyUnusable(devices));
}

std::vector<Device*> selectFirst(const Inventory& inventory, int count) {
  if (count < 1) reject("{} GPUs requested, but at least 1 must be active", count);
  if (count > std::ssize(inventory.devices)) reject("{} GPUs requested, but {}", count, visible(inventory));
  std::vector<Device*> usable = firstUsable(inventory, count);
  if (std::ssize(usable) < count) {
    reject("{} GPUs requested, but only {} of {} can be used{}", count, usable.size(),
           inventory.devices.size(), whyUnusable(inventory.devices));
  }
  return usable;
}

std::vector<Device*> selectIds(const Inventory& inventory, std::span<const int> ids) {
  if (ids.empty()) reject("0 GPUs requested, but at least 1 must be active");
  std::vector<Device*> devices;
  for (const int id : ids) {
    Device* device = &deviceById(inventory, id);
    if (std::ranges::count(devices, device) > 0)
      reject("GPU {} is requested twice, but may be only once", id);
    devices.push_back(device);
  }
  for (Device* device : devices) {
    if (provesUsable(*device, true)) continue;
    throw Error(
        fmt::format("GPU {} requested, but it cannot be used: {}", device->id(), device->whyUnusable()), 0,
        device->id());
  }
  return devices;
}

std::vector<Device*> selectListed(const Inventory& inventory, std::string_view list) {
  const std::vector<std::string> entries = listEntries(list);
  if (entries.size() == 1 && entries[0] == "all") {
    std::vector<Device*> usable = firstUsable(inventory, inventory.devices.size());
    if (usable.empty()) rejectUnusable(inventory, inventory.devices);
    return usable;
  }
  std::vector<int> ids;
  for (const std::string& entry : entries) {
    if (entry.starts_with("gpu-") || entry.starts_with("mig-")) {
      addByUuid(inventory, entry, ids);
      continue;
    }
    const std::size_t dash = entry.find('-');
    const auto first = wholeNumber(entry.substr(0, dash));
    const auto last = dash == entry.npos ? first : wholeNumber(entry.substr(dash + 1));
    if (!first || !last || *last < *first) {
      reject(
          "the list of GPUs has '{}', but takes \"all\", or ids, rising ranges and UUIDs such as "
          "0,2-3,GPU-8f6e",
          entry);
    }
    deviceById(inventory, *last);
    for (int id = *first; id <= *last; ++id) ids.push_back(id);
  }
  return selectIds(inventory, ids);
}

}  // namespace gpuctx::detail
