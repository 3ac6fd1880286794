#pragma once

#include <gpuctx/loop.hpp>
#include <gpuctx/report.hpp>

#include <condition_variable>
#include <mutex>

#include "run/job.hpp"
#include "split/chunk_scheduler.hpp"

namespace gpuctx::detail {

/// A ChunkScheduler that the threads of a run share, with its stop and its progress.
class Loop {
 public:
  Loop(Index n, const LoopOptions& options, std::span<const double> scores, Job& job);

  /// One device's place at the ChunkScheduler's table.
  struct Seat {
    Loop& loop;
    std::size_t player;
    Device& device;
    const Job& job;
    DeviceReport& report;

    /// The next chunk, or none. An idle device waits for one, since later timings may show that it is needed
    /// after all; if it gets none, its part is over.
    Range take(bool idle) const;
    /// Its oldest chunk is done.
    void finish(Range chunk, double seconds) const;
  };

 private:
  const Index n_;
  const LoopOptions& options_;

  std::mutex mutex_;
  std::condition_variable changed_;
  ChunkScheduler scheduler_;
  int waiting_ = 0;

  std::mutex progressMutex_;
  Index done_ = 0;
};

}  // namespace gpuctx::detail
