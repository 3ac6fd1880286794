#pragma once

#include <gpuctx/split.hpp>

#include "context/context_state.hpp"

namespace gpuctx::detail {

/// SplitOptions as they apply to the devices that are active now.
struct Plan {
  Plan(Index n, const SplitOptions& options);

  const Devices& selected;
  const Devices& devices;
  std::vector<double> weights;
  std::vector<Index> capacities;

  /// Pairs the devices with the ranges that `rangeAt(position)` gives.
  Split split(const auto& rangeAt) const {
    Split result;
    result.shares_ = std::vector<Share>(devices.size());
    for (std::size_t i = 0; Share& share : result.shares_) {
      share = {devices[i]->id(), rangeAt(i)};
      ++i;
    }
    return result;
  }

 private:
  template <class T>
  void copyPerDevice(const std::vector<T>& given, std::span<T> to, const char* what) const;
};

}  // namespace gpuctx::detail
