#pragma once

#include <gpuctx/divide.hpp>

#include "split/least_time.hpp"

namespace gpuctx::detail {

/// Rejects a count of items, a granularity or weights that no split can follow.
void validate(Index n, Index granularity, std::span<const double> weights);

/// These costs of items, checked; empty if all items are alike. The result may outlive them.
CostOf knownCosts(std::span<const double> costs, Index granularity);

/// `divide`, with these weights and capacities in place of the options', writing where each share ends.
void divide(Index n, const SplitOptions& options, std::span<const double> weights,
            std::span<const Index> capacities, std::span<Index> ends);

std::vector<Range> rangesFrom(std::span<const Index> ends);

}  // namespace gpuctx::detail
