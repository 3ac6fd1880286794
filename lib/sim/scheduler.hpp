#pragma once

#include "stream.hpp"

// Note [When work runs]
// Work runs as late as it can, so that a missing wait gives a wrong result: when the host waits for it, on
// the thread that waits. There are three exceptions. While a kernel polls memory, all other work that is
// ready runs too. After a second in which the host has neither queued work nor waited for any, a background
// thread runs all work, because the host may be polling memory or waiting for a host function. And at exit,
// the remaining kernels run so that they are checked.

namespace gpuctx::sim {

/// Runs all the work within a clock. The lock is released meanwhile.
void wait(const Clock& clock);
/// A wait by the program: it fails if the context has a sticky error.
void synchronize(const Context& context, const Clock& clock);
/// Says "not ready" the first time that it is asked about unfinished work, and runs that work the second.
void poll(const Context& context, const Clock& clock, Clock& polled);
void finishKernelsAtExit();

void noteNewWork();
/// The total time for which all running kernels were only polling.
std::uint64_t idleNanoseconds();

}  // namespace gpuctx::sim
