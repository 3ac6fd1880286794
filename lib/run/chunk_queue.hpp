#pragma once

#include <gpuctx/loop.hpp>
#include <gpuctx/report.hpp>

#include <condition_variable>
#include <mutex>

#include "run/job.hpp"
#include "split/chunk_scheduler.hpp"

namespace gpuctx::detail {

/// The chunks of a dynamic loop, which the devices' threads take one by one. It makes a ChunkScheduler
/// thread-safe, and adds stopping and progress.
class ChunkQueue {
 public:
  /// One device's end of the queue.
  struct Consumer {
    ChunkQueue& queue;
    std::size_t index;  ///< the position of its device in the loop's list
    Device& device;
    const Job& job;
    DeviceReport& report;

    /// The next chunk, or an empty one. An idle device blocks until it gets a chunk or the loop ends, since
    /// later timings may show that it is needed after all.
    Range take(bool isIdle) const;
    /// Reports that its oldest chunk has finished.
    void finish(Range chunk, double seconds) const;
  };

  /// Takes chunks and calls the body on them until there are no more.
  using Consume = std::function<void(const Consumer&)>;
  /// How parallelFor consumes: the next chunk is queued on the main stream while the last one runs.
  static void consumeOnMainStream(const Consumer& consumer);

  /// Runs the loop over [0, n) on these devices, which must be in the scope, and waits for it.
  static RunReport run(const DeviceScope& scope, const Devices& devices, Index n, const LoopOptions& options,
                       const BodyRef& body, const Consume& consume = consumeOnMainStream);

 private:
  ChunkQueue(Index n, const LoopOptions& options, std::span<const double> scores);

  const Index n_;
  const LoopOptions& options_;

  std::mutex mutex_;
  std::condition_variable changed_;
  ChunkScheduler scheduler_;

  std::mutex progressMutex_;
  Index done_ = 0;
};

}  // namespace gpuctx::detail
