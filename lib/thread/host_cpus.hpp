#pragma once

#include <span>
#include <vector>

namespace gpuctx::detail {

/// The CPUs that the process was given, even if the calling thread has since been pinned to one of them.
std::vector<int> processCpus();

/// How many threads can be busy at once on these CPUs, within the control group's quota of CPU time.
std::size_t busyThreads(std::span<const int> cpus);

/// Rejects CPUs on which the system would not let a thread run.
void validateCpus(std::span<const int> cpus);

/// Holds the calling thread to these CPUs; false if the system refuses.
bool runOn(std::span<const int> cpus);

}  // namespace gpuctx::detail
