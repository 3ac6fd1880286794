#pragma once

#include <gpuctx/split.hpp>

#include <span>

namespace gpuctx::detail {

/// Rejects shares that do not make a Split.
void validateShares(std::span<const Share> shares);

}  // namespace gpuctx::detail
