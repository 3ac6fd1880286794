#pragma once

#include <gpuctx/divide.hpp>
#include <gpuctx/split.hpp>

#include <atomic>
#include <mutex>
#include <set>

#include "device/node.hpp"
#include "run/runner.hpp"

namespace gpuctx::detail {

using Devices = std::vector<Device*>;

/// All that the GpuContext holds.
struct ContextState {
  static ContextState& instance();

  /// Lists the devices on first use.
  const Inventory& inventory();
  bool isListed() const { return inventory_ != nullptr; }
  void setSlices(std::span<const int> smCounts);

  /// The devices that were asked for, usable or not.
  const Devices& selected();
  /// None means that this process is a rank without a GPU.
  void select(Devices devices);
  /// Those of `selection` that can be given work; at least one. Starts any that are in exclusive mode.
  /// `selection` is what `selected` returned.
  const Devices& ready(const Devices& selection);

  /// `ready(selected())`, or none on a rank that was dealt no GPU.
  Devices readyOrNone();

  /// The devices that are ready, each with this range.
  std::vector<Part> activeParts(Range range);

  /// The shares that have items, written to `room`.
  std::span<const Part> partsOf(std::span<const Share> shares, std::span<Part> room);

  /// `run` and `parallelFor`, for the C++ and the C interface. Each return after a wait in the driver costs
  /// many times a usual one, so this has no frame of its own.
  [[gnu::always_inline]] void run(std::span<const Share> shares, const BodyRef& body, RunReport* report) {
    const auto turn = takeTurn("run");
    std::vector<Part> room(shares.size());
    runner.run(partsOf(shares, room), body, report);
  }
  RunReport loop(Index n, const LoopOptions& options, const BodyRef& body);

  /// Held by the calls that take turns.
  std::unique_lock<std::mutex> takeTurn(const char* call);
  Runner runner;

 private:
  void list(std::span<const int> slices);
  const Devices& keep(Devices devices);

  std::mutex mutex_;
  std::atomic<const Inventory*> inventory_ = nullptr;
  /// Every list that has been in use. None is freed, so that reading the present one needs no lock.
  std::set<Devices> lists_;
  std::atomic<const Devices*> selected_ = nullptr;
  std::atomic<bool> dealtNone_ = false;
  std::mutex turn_;
};

}  // namespace gpuctx::detail
