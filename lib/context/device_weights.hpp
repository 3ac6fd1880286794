#pragma once

#include <gpuctx/divide.hpp>

#include "context/context_state.hpp"

namespace gpuctx::detail {

/// The weights and capacities that SplitOptions give to the devices that are active now.
struct DeviceWeights {
  DeviceWeights(ContextState& context, Index n, const SplitOptions& options);

  /// Pairs the devices with these ranges.
  Split split(std::span<const Range> ranges) const;

  Devices devices;
  std::vector<double> weights;
  std::vector<Index> capacities;
};

}  // namespace gpuctx::detail
