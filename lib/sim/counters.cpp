// The simulator's counters, and the functions through which tests read them and set faults. Tests use dlsym.

#include "counters.hpp"

#include <algorithm>

#include "pool.hpp"
#include "report.hpp"
#include "stream.hpp"

namespace gpuctx::sim {
namespace {

long& countOf(const std::string& kind, unsigned long long contextId) {
  static auto& counts = *new std::map<std::pair<std::string, unsigned long long>, long>;
  return counts[{kind, contextId}];
}

}  // namespace

InstanceCounter::InstanceCounter(const char* kind, const Context& context)
    : count_(++countOf(kind, context.id)) {}
InstanceCounter::~InstanceCounter() { --count_; }

void countTraffic(const Context* to, const Context* from, std::size_t bytes) {
  if (to == from) return;
  if (to) countOf(from ? "bytes-from-peers" : "bytes-from-host", to->id) += static_cast<long>(bytes);
  if (from) countOf(to ? "bytes-to-peers" : "bytes-to-host", from->id) += static_cast<long>(bytes);
}

void countWait(const Context& context) { ++countOf("wait", context.id); }

void countInstructions(const Context& context, std::uint64_t threadInstructions) {
  countOf("instructions", context.id) += static_cast<long>(threadInstructions);
}

/// How many objects of a kind a GPU has now, or a running total since its context was created.
extern "C" long gpuctxSimCount(const char* what, int ordinal) {
  const std::lock_guard lock(stateLock());
  if (ordinal < 0 || ordinal >= std::ssize(gpus()))
    reportAndExit(fmt::format("there is no GPU {} to count on", ordinal));
  const Context& context = primaryContext(ordinal);
  const std::string kind = what;
  if (kind == "green") return context.greenContexts;
  if (kind == "peer") return std::ssize(context.peers);
  if (kind == "allocation") return static_cast<long>(allocationsOn(ordinal));
  if (kind == "peak-pool-bytes") {
    std::uint64_t bytes = 0;
    for (const auto& [handle, pool] : pools().live)
      bytes += pool->ordinal == ordinal ? pool->peakUsedBytes() : 0;
    return static_cast<long>(bytes);
  }
  if (kind == "stream") {
    return std::ranges::count_if(streams().live,
                                 [&](const auto& entry) { return entry.second->contextId == context.id; });
  }
  if (!std::set<std::string>{"event", "cublas", "cusparse", "wait", "instructions", "bytes-from-host",
                             "bytes-to-host", "bytes-from-peers", "bytes-to-peers"}
           .contains(kind))
    reportAndExit(fmt::format("'{}' is not counted", kind));
  return countOf(kind, context.id);
}

extern "C" const char* gpuctxSimFailedCall() {
  const std::lock_guard lock(stateLock());
  return failedCall();
}

/// Replaces the faults with a comma-separated list, as --fault takes them.
extern "C" void gpuctxSimSetFaults(const char* list) {
  const std::lock_guard lock(stateLock());
  setFaults(list);
}

}  // namespace gpuctx::sim
