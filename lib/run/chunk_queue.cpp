// parallelFor: each device's thread keeps its stream fed with the chunks that the ChunkScheduler gives it.

#include "run/chunk_queue.hpp"

#include <deque>

#include "run/runner.hpp"

namespace gpuctx::detail {
namespace {

/// `marks` is a ring: the end of one chunk is the start of the next.
void feedStream(const Loop::Seat& seat, std::span<const Event> marks) {
  const auto mark = [&](Index ahead) -> const Event& {
    return marks[(seat.report.chunks + ahead) % std::ssize(marks)];
  };
  std::deque<Range> held;
  for (;;) {
    if (const Range chunk = seat.take(held.empty()); !chunk.empty()) {
      if (held.empty()) mark(0).record(seat.device.stream());
      seat.job.call(seat.device, chunk);
      held.push_back(chunk);
      mark(std::ssize(held)).record(seat.device.stream());
      continue;
    }
    if (held.empty()) return;
    checkWork(cudaEventSynchronize(mark(1).get()), seat.device, held.front());
    seat.finish(held.front(), mark(1).secondsSince(mark(0)));
    held.pop_front();
  }
}

}  // namespace

Loop::Loop(Index n, const LoopOptions& options, std::span<const double> scores, Job& job)
    : n_(n),
      options_(options),
      scheduler_(n, options.granularity, options.maxChunk, scores,
                 options.stop.stop_possible() || options.progress) {
  job.onFailure = [this] {
    const std::lock_guard lock(mutex_);
    changed_.notify_all();
  };
}

Range Loop::Seat::take(bool idle) const {
  std::unique_lock lock(loop.mutex_);
  while (!job.failed() && !loop.options_.stop.stop_requested() && !loop.scheduler_.exhausted()) {
    const Range chunk = loop.scheduler_.next(player);
    if (!chunk.empty() && loop.waiting_ > 0) loop.changed_.notify_all();
    if (!chunk.empty() || !idle) return chunk;
    ++loop.waiting_;
    loop.changed_.wait(lock);
    --loop.waiting_;
  }
  if (loop.waiting_ > 0) loop.changed_.notify_all();  // it may be the only one to have seen a stop
  return {};
}

void Loop::Seat::finish(Range chunk, double seconds) const {
  ++report.chunks;
  report.items += chunk.size();
  report.busySeconds += seconds;
  {
    const std::lock_guard lock(loop.mutex_);
    loop.scheduler_.finished(player, seconds);
    if (loop.waiting_ > 0) loop.changed_.notify_all();
  }
  if (!loop.options_.progress) return;
  const std::lock_guard lock(loop.progressMutex_);
  if (!job.failed()) job.callBack([&] { loop.options_.progress(loop.done_ += chunk.size(), loop.n_); });
}

RunReport Runner::loop(std::span<const Part> parts, Index n, const LoopOptions& options,
                       const BodyRef& body) {
  return loop(parts, n, options, body,
              [&](Loop::Seat& seat) { feedStream(seat, events_[seat.device].marks); });
}

RunReport Runner::loop(std::span<const Part> parts, Index n, const LoopOptions& options, const BodyRef& body,
                       const std::function<void(Loop::Seat&)>& feed) {
  RunReport report;
  std::vector<double> scores;
  std::vector<Device*> devices;
  for (const Part& part : parts) {
    report.devices.push_back({part.device->id()});
    scores.push_back(part.device->score(options.score));
    devices.push_back(part.device);
  }
  Job job(body);
  Loop loop(n, options, scores, job);
  if (n == 0) return report;
  report.seconds = onEach(parts, job, [&](std::size_t i) {
    Loop::Seat seat{loop, i, *devices[i], job, report.devices[i]};
    feed(seat);
  });
  rate(report, devices, options.score);
  return report;
}

}  // namespace gpuctx::detail
