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
struct ContextState;
}

/// The devices of the process, which of them are active, and the ways to run on them. Any thread may call it.
///
/// The calls that run bodies, and `warmUp`, `synchronize` and `shutdown`, take turns; from inside a body they
/// are an Error. When a body throws or its GPU work fails, all devices are waited for and the caller gets the
/// first failure: the body's own exception, or an Error that names the GPU and the range.
class GPUCTX_API GpuContext {
 public:
  /// Makes no CUDA call, and is never destroyed.
  static GpuContext& instance();
  GpuContext(const GpuContext&) = delete;
  GpuContext& operator=(const GpuContext&) = delete;

  /// Cuts each GPU into devices with these many SMs, in place of GPUCTX_SLICES. It must be the first call.
  void setSlices(std::initializer_list<int> smCounts) {
    setSlices(std::span(smCounts.begin(), smCounts.size()));
  }
  void setSlices(std::span<const int> smCounts);

  /// 0, not an exception, with no driver or no GPU.
  int deviceCount() const;
  /// Why `deviceCount()` is 0; empty if it is not.
  std::string whyNoDevices() const;
  /// 0.0 with no driver.
  Version driverVersion() const;
  Version runtimeVersion() const;

  Device& device(int id);
  /// The device that is current on this thread, whether gpuctx or cudaSetDevice made it so.
  Device& current();
  /// The usable device with the highest score; the first of equals. It is started if it is in exclusive mode.
  Device& fastest(Score score = Score::fp32);
  DeviceList devices();
  /// Element [from][to] is `device(from).peer(device(to))`.
  std::vector<std::vector<PeerLink>> peerMatrix() const;

  /// The first `count` usable devices. Like its overloads, it changes nothing if it throws.
  void setActiveGPUs(int count);
  /// These devices, in this order: {2} is device 2, not two devices.
  void setActiveGPUs(std::initializer_list<int> ids) { setActiveGPUs(std::span(ids.begin(), ids.size())); }
  void setActiveGPUs(std::span<const int> ids);
  /// "all", or ids, ranges and UUIDs parted by commas: "0,2", "0-3", "GPU-8f6e". A UUID may be cut short.
  void setActiveGPUs(std::string_view list);
  /// At first, all usable devices. One whose start fails drops out.
  std::vector<int> activeGPUs() const;
  /// Starts nothing, so it may hold a GPU in exclusive mode that turns out busy; `forEachActive` leaves those
  /// out.
  DeviceList activeDevices();

  /// Starts the active devices side by side, with their streams, handles and worker threads.
  void warmUp();
  /// The CPUs for gpuctx's threads. Empty, as at first, means all that the process was given.
  void setWorkerCPUs(std::span<const int> cpus);
  void setWorkerCPUs(std::initializer_list<int> cpus) { setWorkerCPUs(std::span(cpus.begin(), cpus.size())); }

  /// A share of [0, n) for each active device, as `divide` makes them.
  Split split(Index n, const SplitOptions& options = {});

  /// Calls the body once per non-empty share, concurrently, and returns when the GPU work is done.
  template <Body F>
  void run(const Split& split, const F& body) {
    runShares(split, detail::BodyRef(borrow(body)), nullptr);
  }

  /// As `run`, and times each device.
  template <Body F>
  RunReport timedRun(const Split& split, const F& body) {
    RunReport report;
    runShares(split, detail::BodyRef(borrow(body)), &report);
    return report;
  }

  /// As `run`, and adds what the bodies return, in share order. With no items the sum is `T{}`.
  template <SumBody F>
  auto sum(const Split& split, const F& body) {
    Terms<F> terms(split.size());
    run(split, [&](Device& device, Range range) {
      const auto share = std::ranges::find(split, device.id(), &Share::device);
      terms[static_cast<std::size_t>(share - split.begin())].emplace(body(device, range));
    });
    return detail::total(terms);
  }

  /// Calls the body once per non-empty share, in turn, on this thread, and does not wait for the GPUs.
  template <Body F>
  void enqueue(const Split& split, const F& body) {
    enqueueShares(split, detail::BodyRef(borrow(body)));
  }

  /// Calls `void(Device&)` for each active device in turn, on this thread, with the device current. A status
  /// that it returns goes to `check`.
  template <std::invocable<Device&> F>
  void forEachActive(F&& action) {
    for (Device& device : readyDevices()) {
      const DeviceGuard guard(device);
      detail::orderAfterPerThreadStream(device);
      detail::callChecked(action, device);
      detail::orderBeforePerThreadStream(device);
    }
  }

  /// Deals [0, n) to the active devices in chunks sized from their measured rates, so that they finish
  /// together whatever the items cost. Returns when the GPU work is done. A device's next body is called
  /// while its last chunk still runs, so what the two share must be used in stream order.
  template <Body F>
  void parallelFor(Index n, const F& body) {
    parallelFor(n, LoopOptions{}, body);
  }
  template <Body F>
  RunReport parallelFor(Index n, const LoopOptions& options, const F& body) {
    return runLoop(n, options, detail::BodyRef(borrow(body)));
  }

  /// As `parallelFor`, but calls the body once per block and adds what it returns in block order, so the sum
  /// does not depend on which device took what. The blocks are fixed by n and the options alone: the smallest
  /// multiple of the granularity that gives at most 1024 of them, or `maxChunk` if that is less.
  /// After a stop the sum covers the first `report->items()`; with no report to tell that, it is an Error.
  template <SumBody F>
  auto parallelSum(Index n, const F& body) {
    return parallelSum(n, LoopOptions{}, body);
  }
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

  /// Waits for all work, on any stream, on every GPU that is in use, active or not. It starts none.
  void synchronize();
  /// Releases every device and ends the worker threads. The context stays usable, with the same active set.
  void shutdown();

 private:
  GpuContext();
  ~GpuContext() = default;

  template <class F>
  using Terms = std::vector<std::optional<std::decay_t<std::invoke_result_t<const F&, Device&, Range>>>>;

  /// An object even where the body is a plain function.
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
