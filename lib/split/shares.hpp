#pragma once

#include <gpuctx/split.hpp>

#include <span>

namespace gpuctx::detail {

/// Throws unless the shares are contiguous and name different devices.
void validateShares(std::span<const Share> shares);

}  // namespace gpuctx::detail
