#include "run/chunk_queue.hpp"

#include <deque>

#include "run/run_bodies.hpp"

namespace gpuctx::detail {

ChunkQueue::ChunkQueue(Index n, const LoopOptions& options, std::span<const double> scores)
    : n_(n),
      options_(options),
      scheduler_(n, options.granularity, options.maxChunk, scores,
                 options.stop.stop_possible() || options.progress) {}

Range ChunkQueue::Consumer::take(bool isIdle) const {
  std::unique_lock lock(queue.mutex_);
  while (!job.error.failed() && !queue.options_.stop.stop_requested() && !queue.scheduler_.exhausted()) {
    const Range chunk = queue.scheduler_.next(index);
    if (!chunk.empty()) queue.changed_.notify_all();
    if (!chunk.empty() || !isIdle) return chunk;
    queue.changed_.wait(lock);
  }
  queue.changed_.notify_all();  // this may be the only thread that has seen a stop request
  return {};
}

void ChunkQueue::Consumer::finish(Range chunk, double seconds) const {
  ++report.chunks;
  report.items += chunk.size();
  report.busySeconds += seconds;
  {
    const std::lock_guard lock(queue.mutex_);
    queue.scheduler_.finished(index, seconds);
    queue.changed_.notify_all();
  }
  if (!queue.options_.progress) return;
  const std::lock_guard lock(queue.progressMutex_);
  if (!job.error.failed())
    job.callProgress([&] { queue.options_.progress(queue.done_ += chunk.size(), queue.n_); });
}

void ChunkQueue::consumeOnMainStream(const Consumer& consumer) {
  const StreamRef stream = StreamRef::mainOf(consumer.device);
  // The events are a ring: the one that ends a chunk also starts the next.
  auto& events = ScopeEvents::of(consumer.device).timing;
  static_assert(std::tuple_size_v<decltype(ScopeEvents::timing)> == ChunkScheduler::depth + 1);
  const auto event = [&](Index ahead) -> Event& {
    return events[(consumer.report.chunks + ahead) % events.size()];
  };
  std::deque<Range> queued;
  for (;;) {
    if (const Range chunk = consumer.take(queued.empty()); !chunk.empty()) {
      if (queued.empty()) event(0).record(stream);
      consumer.job.callBody(consumer.device, chunk);
      queued.push_back(chunk);
      event(std::ssize(queued)).record(stream);
      continue;
    }
    if (queued.empty()) return;
    Part{&consumer.device, queued.front()}.checkWork([&] { event(1).synchronize(); });
    consumer.finish(queued.front(), event(1).secondsSince(event(0)));
    queued.pop_front();
  }
}

RunReport ChunkQueue::run(const DeviceScope& scope, const Devices& devices, Index n,
                          const LoopOptions& options, const BodyRef& body, const Consume& consume) {
  RunReport report;
  std::vector<double> scores;
  std::vector<Part> parts;
  for (Device* device : devices) {
    report.devices.push_back({device->id()});
    scores.push_back(device->score(options.score));
    parts.push_back({device, {0, n}});
  }
  ChunkQueue queue(n, options, scores);
  if (n == 0) return report;
  Job job(body);
  job.error.onFailure = [&] {
    const std::lock_guard lock(queue.mutex_);
    queue.changed_.notify_all();
  };
  report.seconds =
      job.run(scope, parts, [&](std::size_t i) { consume({queue, i, *devices[i], job, report.devices[i]}); });
  setEfficiency(report, devices, options.score);
  return report;
}

}  // namespace gpuctx::detail
