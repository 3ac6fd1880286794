#include "scheduler.hpp"

#include <pthread.h>
#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <csignal>
#include <cstdlib>

#include "counters.hpp"
#include "kernel/kernel_run.hpp"
#include "race_check.hpp"
#include "report.hpp"

namespace gpuctx::sim {
namespace {

using namespace std::chrono_literals;
using Time = std::chrono::steady_clock;

constexpr auto backgroundDelay = 1s;
constexpr auto pollInterval = 1ms;
/// A longer gap between two polls is the host's own work, and not part of a wait.
constexpr Time::duration maxPollGap = 100ms;

std::atomic<Time::time_point> lastHostActivity;
Time::duration idleTime;
Time::duration waitedWithoutProgress;
bool isExiting = false;
thread_local bool isBackgroundThread = false;

std::condition_variable_any& workFinished() {
  static auto& condition = *new std::condition_variable_any;
  return condition;
}

/// Postpones the background thread.
void noteHostActivity() { lastHostActivity.store(Time::now(), std::memory_order_relaxed); }

/// Lets other threads take the lock. Unlocking and locking again would not, because it is not fair.
void yieldLock() { workFinished().wait_for(stateLock(), 1us); }

std::chrono::duration<double> deadlockLimit() {
  static const double seconds = [] {
    const char* text = std::getenv("GPUCTX_SIM_DEADLOCK_SECONDS");
    if (!text) return 10.0;
    char* end = nullptr;
    const double value = std::strtod(text, &end);
    if (*end != '\0' || !(value > 0))
      reportAndExit(fmt::format("GPUCTX_SIM_DEADLOCK_SECONDS is '{}', but must be a positive number", text));
    return value;
  }();
  return std::chrono::duration<double>(seconds);
}

bool isVisibleToHost(const Work& work) {
  return work.runsOnHost() || std::ranges::any_of(work.accesses, [](const Access& access) {
           return access.writes && access.allocation->kind != MemoryKind::device;
         });
}

Clock clockAfter(const QueuedWork& queued) {
  Clock clock = queued.after;
  clock[queued.stream] = queued.position;
  return clock;
}

void finishFront(Stream& stream) {
  const QueuedWork& queued = stream.queue.front();
  noteFinished(stream, queued, queued.run ? queued.run->acquired : Clock{});
  if (queued.run ? queued.run->wroteHostMemory : isVisibleToHost(queued.work)) showToHost(clockAfter(queued));
  stream.queue.pop_front();
  ++stream.done;
  workFinished().notify_all();
}

void startFront(Stream& stream) {
  QueuedWork& queued = stream.queue.front();
  const Work& work = queued.work;
  Context& context = *stream.context;
  Clock clock = checkWhenStarted(queued, context.ordinal);
  if ((work.run || work.kernel) && context.gpu().has("bad-access")) context.fatal = cudaErrorIllegalAddress;
  if (context.fatal != cudaSuccess) return;
  if (work.kernel) queued.run = std::make_shared<KernelRun>(stream, queued, std::move(clock));
  if (!work.run || (isExiting && work.runsOnHost())) return;  // at exit, the host's objects are gone
  if (work.runsOnHost()) showToHost(queued.after);
  stream.running = inQueuedWork = true;
  stateLock().unlock();
  work.run();
  stateLock().lock();
  stream.running = inQueuedWork = false;
}

/// Runs the first work of a stream, or a step of it if it is a kernel.
Progress advance(Stream& stream) {
  if (!stream.queue.front().run) startFront(stream);
  const std::shared_ptr<KernelRun> run = stream.queue.front().run;
  const Progress progress = run ? run->step() : Progress::finished;
  if (progress == Progress::finished) finishFront(stream);
  if (progress != Progress::polling) waitedWithoutProgress = {};
  if (!isBackgroundThread) noteHostActivity();
  return progress;
}

/// Advances each stream that is ready once. Returns whether any made progress.
bool advanceAll() {
  bool progressed = false;
  for (const auto& stream : allStreams()) {
    if (stream->queue.empty() || stream->running || !isDone(stream->queue.front().after)) continue;
    progressed |= advance(*stream) != Progress::polling;
  }
  return progressed;
}

/// Called when all that can run is polling. Only another thread of the host can change that, or a timeout.
void idle() {
  static Time::time_point lastIdle;
  const Time::time_point begin = Time::now();
  workFinished().wait_for(stateLock(), pollInterval);
  const Time::time_point end = Time::now();
  const Time::duration passed =
      std::min(end - (begin - lastIdle < maxPollGap ? lastIdle : begin), maxPollGap);
  lastIdle = end;
  idleTime += passed;
  const bool hostFunctionRuns =
      std::ranges::any_of(streamsById(), [](const auto& entry) { return entry.second->running; });
  if (!isBackgroundThread && !hostFunctionRuns) waitedWithoutProgress += passed;
  if (waitedWithoutProgress < deadlockLimit()) return;
  waitedWithoutProgress = {};
  for (const auto& [id, stream] : streamsById()) {
    if (!stream->queue.empty() && stream->queue.front().run)
      stream->queue.front().run->reportDeadlock(deadlockLimit().count());
  }
}

/// Returns false if it cannot go on without blocking, and may not block.
bool runWithin(const Clock& clock, bool mayBlock) {
  for (const auto& [id, position] : Clock(clock)) {
    if (hasRun(id, position)) continue;
    const std::shared_ptr<Stream> stream = streamsById().at(id);
    while (stream->done < position) {
      if (stream->running) {
        workFinished().wait(stateLock());
        continue;
      }
      if (!isDone(stream->queue.front().after)) {
        if (!runWithin(stream->queue.front().after, mayBlock)) return false;
        continue;
      }
      const Progress progress = advance(*stream);
      if (progress == Progress::finished || progress == Progress::running) continue;
      const bool othersProgressed = advanceAll();
      if (progress == Progress::possiblyWaiting) yieldLock();
      if (progress == Progress::possiblyWaiting && !mayBlock) return false;
      if (progress == Progress::possiblyWaiting || othersProgressed) continue;
      idle();
      if (!mayBlock) return false;
    }
  }
  return true;
}

void runInBackground() {
  isBackgroundThread = true;
  callDepth = 1;
  for (;;) {
    std::this_thread::sleep_until(
        std::max(lastHostActivity.load() + backgroundDelay, Time::now() + maxPollGap));
    const std::lock_guard lock(stateLock());
    while (!isExiting && Time::now() - lastHostActivity.load() >= backgroundDelay) {
      if (advanceAll()) {
        yieldLock();
        continue;
      }
      if (std::ranges::all_of(streamsById(), [](const auto& entry) { return entry.second->queue.empty(); }))
        break;
      idle();
    }
  }
}

/// Work that the host has waited for cannot race with later work, so a thread that is about to wait first
/// gives the other threads a moment to queue theirs. After the first second, these pauses take at most a
/// fifth of the time.
void waitForOtherThreads() {
  static const Time::time_point began = Time::now();
  static Time::duration paused{};
  static int pausing = 0;
  static auto& arrival = *new std::condition_variable_any;
  const Time::time_point now = Time::now();
  if (liveThreadCount() < 2 || paused > 1s + (now - began) / 5) return;
  const bool first = pausing++ == 0;
  static int round = 0;
  if (const int mine = round; pausing < liveThreadCount())
    arrival.wait_for(stateLock(), 5ms, [&] { return round != mine; });
  else {
    ++round;
    arrival.notify_all();
  }
  --pausing;
  if (first) paused += Time::now() - now;
}

bool touchesMemory(const Clock& clock) {
  return std::ranges::any_of(clock, [](const auto& entry) {
    return !hasRun(entry.first, entry.second) &&
           std::ranges::any_of(streamsById().at(entry.first)->queue, [](const QueuedWork& queued) {
             return queued.work.kernel || !queued.work.accesses.empty();
           });
  });
}

void finishWork(const Context& context, const Clock& pending, bool mayBlock) {
  // `pending` may change while the lock is released.
  // NOLINTNEXTLINE(performance-unnecessary-copy-initialization)
  const Clock clock = pending;
  if (touchesMemory(clock)) waitForOtherThreads();
  require(runWithin(clock, mayBlock), cudaErrorNotReady);
  showToHost(clock);
  releaseAboveThresholds(context.ordinal);
  require(context.fatal == cudaSuccess, context.fatal);
}

}  // namespace

void wait(const Clock& clock) {
  runWithin(clock, true);
  showToHost(clock);
}

void synchronize(const Context& context, const Clock& clock) {
  if (!isDone(clock)) countWait(context);
  finishWork(context, clock, true);
}

void poll(const Context& context, const Clock& clock, Clock& polled) {
  if (!isDone(clock) && isDone(polled)) {
    polled = clock;
    throw Failure{cudaErrorNotReady};
  }
  finishWork(context, clock, false);
}

void finishKernelsAtExit() {
  isExiting = true;
  const auto hasLateWork = [](const auto& entry) {
    return std::ranges::any_of(entry.second->queue, &QueuedWork::isCheckedLate);
  };
  const Time::time_point deadline = Time::now() + std::chrono::duration_cast<Time::duration>(deadlockLimit());
  while (std::ranges::any_of(streamsById(), hasLateWork) && Time::now() < deadline && advanceAll()) {
  }
}

void noteNewWork() {
  noteHostActivity();
  waitedWithoutProgress = {};
  static bool hasBackgroundThread = false;
  if (hasBackgroundThread) return;
  // The program's signals must go to its own threads.
  sigset_t all;
  sigset_t previous;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &previous);
  pthread_t thread{};
  const auto run = [](void* /*unused*/) -> void* { return runInBackground(), nullptr; };
  hasBackgroundThread = pthread_create(&thread, nullptr, run, nullptr) == 0 && pthread_detach(thread) == 0;
  pthread_sigmask(SIG_SETMASK, &previous, nullptr);
}

std::uint64_t idleNanoseconds() { return idleTime / 1ns; }

}  // namespace gpuctx::sim
