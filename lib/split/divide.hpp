#pragma once

#include <gpuctx/divide.hpp>

namespace gpuctx::detail {

/// Rejects a count of items, a granularity or weights that no split can follow.
void validate(Index n, Index granularity, std::span<const double> weights);

/// `divide`, with these weights and capacities in place of the options', writing where each share ends.
void divide(Index n, const SplitOptions& options, std::span<const double> weights,
            std::span<const Index> capacities, std::span<Index> ends);

std::vector<Range> rangesFrom(std::span<const Index> ends);

}  // namespace gpuctx::detail
