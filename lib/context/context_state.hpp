#pragma once

#include <gpuctx/divide.hpp>

#include <atomic>
#include <memory>
#include <mutex>

#include "device/discovery.hpp"
#include "run/runner.hpp"

namespace gpuctx::detail {

using Devices = std::shared_ptr<const std::vector<Device*>>;

/// All that the GpuContext holds.
struct ContextState {
  static ContextState& instance();

  /// Lists the devices on first use.
  const Inventory& inventory();
  bool isListed() const { return inventory_ != nullptr; }
  void setSlices(std::span<const int> smCounts);

  /// The devices that were asked for, usable or not.
  Devices selected();
  void select(std::vector<Device*> devices);
  /// Those of `selection` that can be given work; at least one. Starts any that are in exclusive mode.
  Devices ready(const Devices& selection);

  /// Held by the calls that take turns.
  std::unique_lock<std::mutex> takeTurn(const char* call);
  Runner runner;

 private:
  void list(std::span<const int> slices);

  std::mutex mutex_;
  std::atomic<const Inventory*> inventory_ = nullptr;
  Devices selected_;
  std::mutex turn_;
};

}  // namespace gpuctx::detail
