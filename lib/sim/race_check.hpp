#pragma once

#include "stream.hpp"

// Note [What happens before what]
// Each piece of work has a vector clock of all that is ordered before it: by its stream and by events, by the
// host's waits before it was queued, and by the acquires of the kernels among those. Each allocation has
// records of its accesses. An access races with a record if they overlap, one of them writes, and the record
// is not within the access's clock.
//
// Most work is checked and recorded when it is queued. A kernel's accesses and acquires are known only when
// it runs, so a kernel and all work behind it are checked late, when they run. A record is dropped once it is
// settled: all work that has yet to be checked is ordered after it.

namespace gpuctx::sim {

/// All that the host has waited for, or may have seen the results of.
const Clock& hostClock();
bool hostHasSeen(std::uint64_t stream, std::uint64_t position);
/// Adds finished work, or a release, to the host's clock.
void showToHost(const Clock& clock);
/// Forgets a stream if all its work is settled, and returns whether it is.
bool forgetIfSettled(const Stream& stream);

/// Checks the work's accesses now, or marks it to be checked late.
void checkWhenQueued(QueuedWork& queued, int gpu);
/// Checks the accesses of work that is about to run, if they are checked late. Returns its clock.
Clock checkWhenStarted(const QueuedWork& queued, int gpu);
/// `acquired` is what a kernel has added to its clock.
void noteFinished(Stream& stream, const QueuedWork& queued, const Clock& acquired);
/// Reports the races of an access by work with this clock, and records it.
void checkAccess(Allocation& allocation, AccessRecord access, const Clock& clock);
/// Reports races between two nodes of a graph that nothing orders.
void checkCapturedWork(const Work& earlier, const Work& later);
/// Reports a free by the host of memory that work may still use.
void checkFree(const Allocation& allocation);

}  // namespace gpuctx::sim
