#pragma once

#include <gpuctx/body.hpp>
#include <gpuctx/detail/body_ref.hpp>
#include <gpuctx/detail/per_thread_order.hpp>
#include <gpuctx/detail/total.hpp>
#include <gpuctx/device.hpp>
#include <gpuctx/device_list.hpp>
#include <gpuctx/divide.hpp>
#include <gpuctx/loop.hpp>
#include <gpuctx/report.hpp>
#include <gpuctx/split.hpp>

#include <algorithm>
#include <initializer_list>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

namespace gpuctx {
namespace detail {
class ContextState;
}

/// The process-wide entry point: it owns the devices, tracks which of them are active, and runs work on them.
/// Any thread may call any member.
///
/// **Locking.** A call that runs bodies locks the devices that it uses until it returns, and so does
/// `warmUp`. Threads that use disjoint devices run concurrently, and threads that wait for the same device
/// are served in order of arrival. `synchronize`, `shutdown` and `setWorkerCPUs` lock all devices. Calling
/// any of these from inside a body throws an Error.
///
/// **Failures.** If a body throws or its GPU work fails, the call waits for all its devices and then throws
/// the first failure: the body's own exception, or an Error that names the GPU and the range.
class GPUCTX_API GpuContext {
 public:
  /// Returns the only context. This makes no CUDA call. The context is never destroyed, so static destructors
  /// may use it.
  static GpuContext& instance();
  /// Not copyable: keep a reference to `instance()`.
  GpuContext(const GpuContext&) = delete;
  /// Not assignable.
  GpuContext& operator=(const GpuContext&) = delete;

  /// Partitions each GPU into slices with these numbers of SMs, each of which appears as a device. It
  /// overrides the environment variable GPUCTX_SLICES, and must be the first call on the context.
  void setSlices(std::initializer_list<int> smCounts) {
    setSlices(std::span(smCounts.begin(), smCounts.size()));
  }
  /// The same, for SM counts in a vector or an array.
  void setSlices(std::span<const int> smCounts);

  /// Returns the number of devices, usable or not. With no driver or no GPU it returns 0 and does not throw.
  int deviceCount() const;
  /// Returns the reason why `deviceCount()` is 0, or an empty string if there are devices.
  std::string whyNoDevices() const;
  /// Returns the newest CUDA version that the installed driver supports, or 0.0 if there is no driver.
  Version driverVersion() const;
  /// Returns the version of the CUDA runtime that gpuctx uses.
  Version runtimeVersion() const;

  /// Returns the device with this id, active or not. Throws an Error unless 0 <= id < `deviceCount()`.
  Device& device(int id);
  /// Returns the device that is current on this thread, whether it was set by gpuctx or by `cudaSetDevice`.
  Device& current();
  /// Returns the usable device with the highest score, or the first one in a tie. If its GPU is in exclusive
  /// compute mode, the device is started to find out whether it is free.
  Device& fastest(Score score = Score::fp32);
  /// Returns all devices in order of id, including those that are inactive or unusable.
  DeviceList devices();
  /// Returns the state of every peer link. Element `[from][to]` is `device(from).peer(device(to))`.
  std::vector<std::vector<PeerLink>> peerMatrix() const;

  /// Selects the first `count` usable devices for later splits and loops. If any overload throws, the active
  /// set is unchanged.
  void setActiveGPUs(int count);
  /// Selects the devices with these ids, in this order. `{2}` means device 2, not two devices.
  void setActiveGPUs(std::initializer_list<int> ids) { setActiveGPUs(std::span(ids.begin(), ids.size())); }
  /// The same, for ids in a vector or an array.
  void setActiveGPUs(std::span<const int> ids);
  /// Selects devices from text: "all", or ids, ranges and UUIDs separated by commas, such as "0,2", "0-3" or
  /// "GPU-8f6e". A prefix of a UUID is enough.
  void setActiveGPUs(std::string_view list);
  /// Returns the ids of the active devices. Initially these are all usable devices. A device that fails to
  /// start is removed.
  std::vector<int> activeGPUs() const;
  /// Returns the active devices without starting them. The list may therefore include a GPU in exclusive
  /// compute mode that turns out to be busy; `forEachActive` skips such a GPU.
  DeviceList activeDevices();

  /// Starts the active devices concurrently and creates their streams, handles and worker threads, so that no
  /// later call pays for that.
  void warmUp();
  /// Sets the CPU affinity of gpuctx's threads. An empty list, the default, means all CPUs that the process
  /// was started with. Locks all devices.
  void setWorkerCPUs(std::span<const int> cpus);
  /// The same, for a braced list of CPU numbers.
  void setWorkerCPUs(std::initializer_list<int> cpus) { setWorkerCPUs(std::span(cpus.begin(), cpus.size())); }

  /// Divides [0, n) into one contiguous share per active device, as `divide` does. By default the shares are
  /// proportional to the devices' scores.
  Split split(Index n, const SplitOptions& options = {});

  /// Calls the body once for each non-empty share, concurrently, and blocks until the GPU work has finished.
  /// The calling thread runs one share, and worker threads run the others.
  template <Body F>
  void run(const Split& split, const F& body) {
    runShares(split, detail::BodyRef(borrow(body)), nullptr);
  }

  /// Like `run`, but also times each device with CUDA events.
  template <Body F>
  RunReport timedRun(const Split& split, const F& body) {
    RunReport report;
    runShares(split, detail::BodyRef(borrow(body)), &report);
    return report;
  }

  /// Like `run`, but returns the sum of the bodies' results, added in share order. With no items the sum is
  /// value-initialized.
  template <SumBody F>
  auto sum(const Split& split, const F& body) {
    Terms<F> terms(split.size());
    run(split, [&](Device& device, Range range) {
      const auto share = std::ranges::find(split, device.id(), &Share::device);
      terms[static_cast<std::size_t>(share - split.begin())].emplace(body(device, range));
    });
    return detail::total(terms);
  }

  /// Calls the body once for each non-empty share, one after another on the calling thread, and returns
  /// without waiting for the GPUs. It can be used during stream capture.
  template <Body F>
  void enqueue(const Split& split, const F& body) {
    enqueueShares(split, detail::BodyRef(borrow(body)));
  }

  /// Calls `action(device)` for each active device, one after another on the calling thread, with that device
  /// current. It does not wait for the GPUs. If the action returns a status, that is passed to `check`.
  template <std::invocable<Device&> F>
  void forEachActive(F&& action) {
    for (Device& device : readyDevices()) {
      const DeviceGuard guard(device);
      detail::orderAfterPerThreadStream(device);
      detail::callChecked(action, device);
      detail::orderBeforePerThreadStream(device);
    }
  }

  /// Distributes [0, n) dynamically over the active devices, and blocks until the GPU work has finished.
  ///
  /// Chunks are sized from each device's measured rate, so the devices finish together even if the cost of
  /// the items is unknown. The body is called for a device's next chunk while its previous chunk is still
  /// running, so memory that the two share must be accessed in stream order.
  template <Body F>
  void parallelFor(Index n, const F& body) {
    parallelFor(n, LoopOptions{}, body);
  }
  /// The same with options. Returns what each device did.
  template <Body F>
  RunReport parallelFor(Index n, const LoopOptions& options, const F& body) {
    return runLoop(n, options, detail::BodyRef(borrow(body)));
  }

  /// Like `parallelFor`, but calls the body once per block of items and returns the sum of the results.
  ///
  /// The results are added in block order, and the blocks depend only on n and the options, so the sum does
  /// not depend on which device ran which block. The block size is the smallest multiple of the granularity
  /// that gives at most 1024 blocks, or `LoopOptions::maxChunk` if that is smaller.
  template <SumBody F>
  auto parallelSum(Index n, const F& body) {
    return parallelSum(n, LoopOptions{}, body);
  }
  /// The same with options and an optional report. If the loop is stopped early, the sum covers the first
  /// `report->items()` items. If `report` is null, an early stop throws an Error instead.
  template <SumBody F>
  auto parallelSum(Index n, LoopOptions options, const F& body, RunReport* report = nullptr) {
    const Index block = options.granularity = sumBlock(n, options);
    Terms<F> terms(static_cast<std::size_t>(n / block) + 1);
    const RunReport done = parallelFor(n, options, [&](Device& device, Range chunk) {
      for (Range part{chunk.begin, chunk.begin}; part.end < chunk.end;) {
        part = {part.end, part.end + std::min(block, chunk.end - part.end)};
        terms[static_cast<std::size_t>(part.begin / block)].emplace(body(device, part));
      }
    });
    handOver(done, n, report);
    return detail::total(terms);
  }

  /// Blocks until all work on every started GPU has finished, on any stream and whether or not the GPU is
  /// active. It starts no device. Locks all devices.
  void synchronize();
  /// Calls `Device::release` on every device and joins the worker threads. The context remains usable, with
  /// the same active set. Locks all devices.
  void shutdown();

 private:
  GpuContext();
  ~GpuContext() = default;

  /// One result per share or block, empty until its body has returned.
  template <class F>
  using Terms = std::vector<std::optional<std::decay_t<std::invoke_result_t<const F&, Device&, Range>>>>;

  /// Wraps the body in a lambda, so that BodyRef has an object to point to even for a plain function.
  template <class F>
  static auto borrow(const F& body) {
    return [&body](Device& device, Range range) { detail::callChecked(body, device, range); };
  }

  DeviceList readyDevices();
  static Index sumBlock(Index n, const LoopOptions& options);
  static void handOver(const RunReport& done, Index n, RunReport* report);
  void runShares(const Split& split, const detail::BodyRef& body, RunReport* report);
  void enqueueShares(const Split& split, const detail::BodyRef& body);
  RunReport runLoop(Index n, const LoopOptions& options, const detail::BodyRef& body);

  detail::ContextState& state_;
};

}  // namespace gpuctx
