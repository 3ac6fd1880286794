#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "device/node.hpp"

// Turning what a user asks for into devices. Each of these throws rather than return no device.

namespace gpuctx::detail {

Device& deviceById(const Node& node, int id);

/// Starts a device where only that tells whether it can be used: if its GPU is in exclusive mode, or, with
/// `retry`, if its last start failed.
bool provesUsable(Device& device, bool retry);

Devices selectFirst(const Node& node, int count);
Devices selectIds(const Node& node, std::span<const int> ids);
Devices selectListed(const Node& node, std::string_view list);

/// "; GPU 1 is unusable: ..." for each that is.
std::string whyUnusable(std::span<Device* const> devices);

/// Throws for a call that needs a device when none of these is usable.
[[noreturn]] void throwUnusable(const Node& node, std::span<Device* const> devices);

}  // namespace gpuctx::detail
