#pragma once

#include <gpuctx/loop.hpp>
#include <gpuctx/per_device.hpp>
#include <gpuctx/report.hpp>

#include <array>
#include <span>

#include "cuda/event.hpp"
#include "run/chunk_queue.hpp"
#include "run/job.hpp"
#include "thread/host_thread_pool.hpp"
#include "thread/worker.hpp"

namespace gpuctx::detail {

/// Carries out work on lists of devices. One caller at a time.
class Runner {
 public:
  /// Starts the devices that need it side by side, with their handles too if asked. Throws the first failure.
  void start(std::span<const Part> parts, bool handles);

  /// `parts` have items. A report gets their lines and the seconds.
  void run(std::span<const Part> parts, const BodyRef& body, RunReport* report);
  void enqueue(std::span<const Part> parts, const BodyRef& body);
  /// Calls `action`, which queues work on the parts' main streams, with those ordered as in `enqueue`.
  void inOrder(std::span<const Part> parts, const std::function<void()>& action);

  /// Each of `parts` has the range [0, n).
  RunReport loop(std::span<const Part> parts, Index n, const LoopOptions& options, const BodyRef& body);
  /// The same, with `feed` carrying out each device's whole part.
  RunReport loop(std::span<const Part> parts, Index n, const LoopOptions& options, const BodyRef& body,
                 const std::function<void(Loop::Seat&)>& feed);

  Workers workers;
  HostThreadPool hostThreads;

 private:
  struct Events {
    Event order;

    std::array<Event, ChunkScheduler::depth + 1> marks{Event(cudaEventDefault), Event(cudaEventDefault),
                                                       Event(cudaEventDefault)};
  };

  /// Calls `work(i)` for each part on a thread of its own with the device current, waits for all GPU work,
  /// and throws the first failure. Returns the seconds that this took.
  double onEach(std::span<const Part> parts, Job& job, const std::function<void(std::size_t)>& work);
  /// Gives each part the point on the default stream that it must follow, or null. `waits` is false for
  /// `enqueue`.
  void markDefaultStreams(std::span<const Part> parts, std::span<const Event*> marks, bool waits);

  PerDevice<Events> events_;
};

/// Sets the efficiency of a report. `devices` has those of its lines.
void rate(RunReport& report, std::span<Device* const> devices, Score score);

}  // namespace gpuctx::detail
