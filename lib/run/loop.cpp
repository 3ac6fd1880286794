// parallelFor: each device's thread keeps its stream fed with the chunks that the Dealer gives it.

#include <deque>

#include "run/runner.hpp"

namespace gpuctx::detail {

class Runner::Loop {
 public:
  Loop(Index n, const LoopOptions& options, std::span<const double> scores, Job& job)
      : n_(n),
        options_(options),
        job_(job),
        dealer_(n, options.granularity, options.maxChunk, scores,
                options.stop.stop_possible() || options.progress) {
    job.onFailure = [this] { wakeAll(); };
  }

  /// One device's whole part in the loop.
  void feed(std::size_t player, Device& device, const Events& events, DeviceReport& report) {
    const auto mark = [&](Index chunk) -> const Event& { return events.marks[chunk % events.marks.size()]; };
    std::deque<Range> held;
    for (;;) {
      if (const Range chunk = take(player, held.empty()); !chunk.empty()) {
        if (held.empty()) mark(report.chunks).record(device.stream());
        job_.call(device, chunk);
        held.push_back(chunk);
        mark(report.chunks + std::ssize(held)).record(device.stream());
        continue;
      }
      if (held.empty()) return wakeAll();  // it may be the only one to have seen a stop
      const Event& end = mark(report.chunks + 1);
      checkWork(cudaEventSynchronize(end.get()), device, held.front());
      const double seconds = end.secondsSince(mark(report.chunks++));
      report.items += held.front().size();
      report.busySeconds += seconds;
      finish(player, held.front(), seconds);
      held.pop_front();
    }
  }

 private:
  void wakeAll() {
    const std::lock_guard lock(mutex_);
    changed_.notify_all();
  }

  /// An idle device that is given nothing waits, since later timings may show that it is needed after all.
  Range take(std::size_t player, bool idle) {
    std::unique_lock lock(mutex_);
    while (!job_.failed() && !options_.stop.stop_requested() && !dealer_.exhausted()) {
      const Range chunk = dealer_.next(player);
      if (!chunk.empty() && waiting_ > 0) changed_.notify_all();
      if (!chunk.empty() || !idle) return chunk;
      ++waiting_;
      changed_.wait(lock);
      --waiting_;
    }
    return {};
  }

  void finish(std::size_t player, Range chunk, double seconds) {
    {
      const std::lock_guard lock(mutex_);
      dealer_.finished(player, seconds);
      if (waiting_ > 0) changed_.notify_all();
    }
    if (!options_.progress) return;
    const std::lock_guard lock(progressMutex_);
    if (!job_.failed()) job_.callBack([&] { options_.progress(done_ += chunk.size(), n_); });
  }

  const Index n_;
  const LoopOptions& options_;
  Job& job_;

  std::mutex mutex_;
  std::condition_variable changed_;
  Dealer dealer_;
  int waiting_ = 0;

  std::mutex progressMutex_;
  Index done_ = 0;
};

RunReport Runner::loop(std::span<const Part> parts, Index n, const LoopOptions& options,
                       const BodyRef& body) {
  RunReport report;
  std::vector<double> scores;
  for (const Part& part : parts) {
    report.devices.push_back({part.device->id()});
    scores.push_back(part.device->score(options.score));
  }
  Job job(body);
  Loop loop(n, options, scores, job);
  if (n == 0) return report;
  report.seconds = onEach(parts, job, [&](std::size_t i) {
    loop.feed(i, *parts[i].device, events_[*parts[i].device], report.devices[i]);
  });
  return report;
}

}  // namespace gpuctx::detail
