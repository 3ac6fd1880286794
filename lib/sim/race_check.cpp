#include "race_check.hpp"

#include <algorithm>

#include "report.hpp"

namespace gpuctx::sim {
namespace {

/// A copy or fill of at most this size may set a flag that a kernel polls.
constexpr std::size_t maxFlagBytes = 8;
/// Beyond this many records of one kernel, they are merged. That can hide a race, but never invents one.
constexpr std::size_t maxRecordsOfOneKernel = 64;

Clock& seenByHost() {
  static auto& clock = *new Clock;
  return clock;
}

/// For each unfinished piece of work that is checked late, by serial number: the host's clock when it was
/// queued.
std::map<std::uint64_t, Clock>& lateWork() {
  static auto& clocks = *new std::map<std::uint64_t, Clock>;
  return clocks;
}

bool isSettled(std::uint64_t stream, std::uint64_t position) {
  return covers(lateWork().empty() ? hostClock() : lateWork().begin()->second, stream, position) ||
         !streamsById().contains(stream);
}

bool isWithin(const AccessRecord& record, const Clock& clock) {
  return covers(clock, record.stream, record.position) ||
         (record.release > 0 &&
          covers(clock, releasesOf(record.stream, record.releaseEntry), record.release));
}

/// Adds what the kernels within a clock have acquired.
Clock withAcquired(const Clock& clock) {
  Clock result = clock;
  for (const auto& [id, position] : clock) {
    const auto stream = streamsById().find(id);
    if (stream == streamsById().end()) continue;
    const auto& acquired = stream->second->acquired;
    if (const auto next = acquired.upper_bound(position); next != acquired.begin())
      merge(result, std::prev(next)->second);
  }
  return result;
}

bool waitsForLateWork(const Clock& clock) {
  return std::ranges::any_of(clock, [](const auto& entry) {
    if (hasRun(entry.first, entry.second)) return false;
    const Stream& stream = *streamsById().at(entry.first);
    return stream.queue[entry.second - stream.done - 1].isCheckedLate;
  });
}

bool isAtomic(const AccessRecord& access) { return access.scope != ptx::Scope::none; }

/// Whether two accesses to the same bytes need an order.
bool conflict(const AccessRecord& a, const AccessRecord& b) {
  if (!a.writes && !b.writes) return false;
  const auto setsFlagFor = [](const AccessRecord& copy, const AccessRecord& poll) {
    return !copy.bytes && copy.region.extent() <= maxFlagBytes && isAtomic(poll) && !poll.writes;
  };
  if (!isAtomic(a) || !isAtomic(b)) return !setsFlagFor(a, b) && !setsFlagFor(b, a);
  return a.writes && b.writes &&
         std::min(a.scope, b.scope) < (a.gpu == b.gpu ? ptx::Scope::gpu : ptx::Scope::system);
}

std::optional<std::uintptr_t> firstCommonAddress(const AccessRecord& a, const AccessRecord& b) {
  if (!a.region.overlaps(b.region)) return std::nullopt;
  if (a.bytes) return b.bytes ? a.bytes->firstCommon(*b.bytes) : a.bytes->firstCommon(b.region);
  return b.bytes ? b.bytes->firstCommon(a.region) : std::max(a.region.begin, b.region.begin);
}

bool haveSameBytes(const AccessRecord& a, const AccessRecord& b) {
  return a.region == b.region && (a.bytes && b.bytes ? *a.bytes == *b.bytes : a.bytes == b.bytes);
}

void reportIfRace(const Allocation& allocation, const AccessRecord& access, const AccessRecord& other) {
  const auto address = conflict(access, other) ? firstCommonAddress(access, other) : std::nullopt;
  if (!address) return;
  const auto nameOf = [](const AccessRecord& record) {
    return record.bytes ? fmt::format("{} on GPU {}", record.name, record.gpu) : std::string(record.name);
  };
  report(fmt::format("{}: race: it {} {}, and nothing orders that after a {} by {} in "
                     "another stream{}",
                     nameOf(access), access.writes ? "writes" : "reads", describe(allocation, *address),
                     other.writes ? "write" : "read", nameOf(other),
                     isAtomic(access) && isAtomic(other)
                         ? "; both are atomic, but their scope does not include each "
                           "other, as that of atomicAdd_system would"
                         : ""),
         fmt::format("race {} {}", std::min<std::string_view>(access.name, other.name),
                     std::max<std::string_view>(access.name, other.name)));
}

void checkDeclaredAccesses(const QueuedWork& queued, int gpu, const Clock& clock) {
  for (const Access& access : queued.work.accesses)
    checkAccess(*access.allocation,
                {queued.stream, queued.position, queued.call, gpu, access.writes, access.region}, clock);
}

Clock clockOf(const QueuedWork& queued) {
  Clock clock = withAcquired(queued.after);
  merge(clock, queued.isCheckedLate ? lateWork().at(queued.serial) : hostClock());
  return clock;
}

}  // namespace

const Clock& hostClock() { return seenByHost(); }

bool hostHasSeen(std::uint64_t stream, std::uint64_t position) {
  return covers(hostClock(), stream, position) || !streamsById().contains(stream);
}

void showToHost(const Clock& clock) {
  merge(seenByHost(), withAcquired(clock));
  // A stream's releases add nothing once the host has seen all its work.
  std::erase_if(seenByHost(), [](const auto& entry) {
    const auto found = streamsById().find(streamOf(entry.first));
    if (found == streamsById().end()) return true;
    const Stream& stream = *found->second;
    return entry.first != stream.id && covers(hostClock(), stream.id, stream.done + stream.queue.size());
  });
}

bool forgetIfSettled(const Stream& stream) {
  if (stream.done > 0 && !isSettled(stream.id, stream.done)) return false;
  std::erase_if(seenByHost(), [&](const auto& entry) { return streamOf(entry.first) == stream.id; });
  return true;
}

void checkWhenQueued(QueuedWork& queued, int gpu) {
  queued.isCheckedLate = queued.work.kernel || (!lateWork().empty() && waitsForLateWork(queued.after));
  if (queued.isCheckedLate) {
    lateWork()[queued.serial] = hostClock();
  } else if (!queued.work.accesses.empty()) {
    checkDeclaredAccesses(queued, gpu, clockOf(queued));
  }
}

Clock checkWhenStarted(const QueuedWork& queued, int gpu) {
  Clock clock = clockOf(queued);
  if (queued.isCheckedLate) checkDeclaredAccesses(queued, gpu, clock);
  for (const Access& access : queued.work.accesses) {
    if (!access.writes || access.region.extent() > maxFlagBytes) continue;
    Release release{{wholeSystem, clock}};
    release[wholeSystem][queued.stream] = queued.position;
    release[access.allocation->context->ordinal] = release[wholeSystem];
    access.allocation->releases[access.region.begin] = std::make_shared<Release>(std::move(release));
  }
  return clock;
}

void noteFinished(Stream& stream, const QueuedWork& queued, const Clock& acquired) {
  lateWork().erase(queued.serial);
  if (acquired.empty()) return;
  auto& history = stream.acquired;
  Clock all = history.empty() ? Clock{} : history.rbegin()->second;
  merge(all, acquired);
  while (!history.empty() && isSettled(stream.id, history.begin()->first)) history.erase(history.begin());
  history[queued.position] = std::move(all);
}

void checkAccess(Allocation& allocation, AccessRecord access, const Clock& clock) {
  const auto isOfSameWork = [&](const AccessRecord& record) {
    return record.stream == access.stream && record.position == access.position;
  };
  std::erase_if(allocation.records, [&](const AccessRecord& record) {
    if (isSettled(record.stream, record.position)) return true;
    if (!isOfSameWork(record) && !isWithin(record, clock)) {
      reportIfRace(allocation, access, record);
      return false;
    }
    // The new access replaces an earlier one if all that would race with that races with it.
    const bool outlasts = !isOfSameWork(record) || access.release == 0 ||
                          (record.release > 0 && record.releaseEntry == access.releaseEntry);
    return outlasts && (access.writes || !record.writes) && access.scope == record.scope &&
           (!isAtomic(access) || access.gpu == record.gpu) && haveSameBytes(access, record);
  });
  std::size_t count = 0;
  for (AccessRecord& record : allocation.records) {
    if (!access.bytes || !isOfSameWork(record) || record.writes != access.writes ||
        record.scope != access.scope)
      continue;
    const bool areTooMany = record.release > 0 && access.release > 0 && ++count >= maxRecordsOfOneKernel &&
                            record.releaseEntry == access.releaseEntry;
    if (record.release != access.release && !areTooMany) continue;
    record.bytes->add(*access.bytes);
    record.region = record.bytes->bounds();
    return;
  }
  allocation.records.push_back(std::move(access));
}

void checkCapturedWork(const Work& earlier, const Work& later) {
  for (const Access& old : earlier.accesses) {
    for (const Access& access : later.accesses) {
      reportIfRace(*access.allocation, {0, 0, callName(), 0, access.writes, access.region},
                   {0, 0, "captured work", 0, old.writes, old.region});
    }
  }
}

void checkFree(const Allocation& allocation) {
  const auto reportUse = [&](const char* user) {
    report(fmt::format("{}: race: {} is freed while a queued {} still uses it", callName(), allocation.base,
                       user));
  };
  for (const AccessRecord& record : allocation.records) {
    if (!hostHasSeen(record.stream, record.position) && !isWithin(record, hostClock()))
      return reportUse(record.name);
  }
  for (const auto& [id, stream] : streamsById()) {
    for (const QueuedWork& queued : stream->queue) {
      const auto usesIt = [&](const Access& access) { return access.allocation.get() == &allocation; };
      if (queued.isCheckedLate && std::ranges::any_of(queued.work.accesses, usesIt))
        return reportUse(queued.call);
    }
  }
}

}  // namespace gpuctx::sim
