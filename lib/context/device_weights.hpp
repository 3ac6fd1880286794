#pragma once

#include <gpuctx/divide.hpp>

#include "context/context_state.hpp"

namespace gpuctx::detail {

/// The weights and capacities that SplitOptions give to those of the selected devices that are ready.
struct DeviceWeights {
  DeviceWeights(ContextState& context, const Devices& selected, Index n, const SplitOptions& options);

  /// Pairs the devices with these ranges.
  Split split(std::span<const Range> ranges) const;

  Devices devices;
  std::vector<double> weights;
  std::vector<Index> capacities;
};

}  // namespace gpuctx::detail
