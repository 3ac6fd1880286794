#pragma once

#include <gpuctx/divide.hpp>

namespace gpuctx::detail {

/// Throws if the number of items, the granularity or the weights are invalid.
void validate(Index n, Index granularity, std::span<const double> weights);

/// Like `gpuctx::divide`, but with these weights and capacities.
std::vector<Range> divide(Index n, const SplitOptions& options, std::span<const double> weights,
                          std::span<const Index> capacities);

std::vector<Range> rangesFrom(std::span<const Index> ends);

}  // namespace gpuctx::detail
