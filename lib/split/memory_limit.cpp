#include "split/memory_limit.hpp"

#include <algorithm>
#include <limits>
#include <unordered_map>

#include "core/errors.hpp"
#include "core/tuning.hpp"
#include "split/divide.hpp"
#include "split/least_time.hpp"

namespace gpuctx::detail {

std::size_t allocatableBytes(std::size_t freeBytes) {
  if (freeBytes < tuning::poolStepBytes + tuning::driverReserveBytes) return 0;
  const std::size_t steps = (freeBytes - tuning::loadReserveBytes) / tuning::poolStepBytes;
  return std::max<std::size_t>(1, steps) * tuning::poolStepBytes - tuning::alignmentReserveBytes;
}

std::vector<Index> limitByMemory(Index n, const SplitOptions& options, std::span<const double> weights,
                                 std::span<const Index> capacities, std::span<const MemoryOfShare> memories) {
  // Shares on the same GPU divide its memory in proportion to their sizes without a memory limit.
  const std::vector<Range> wanted = divide(n, options, weights, capacities);
  const auto demand = [&](std::size_t i) { return static_cast<double>(wanted[i].size()) + 1e-3; };
  struct Memory {
    double totalDemand = 0;
    std::size_t freeBytes = std::numeric_limits<std::size_t>::max();
  };
  std::unordered_map<Index, Memory> byGpu;
  for (std::size_t i = 0; i < weights.size(); ++i) {
    if (weights[i] == 0) continue;
    Memory& memory = byGpu[memories[i].gpu];
    memory = {memory.totalDemand + demand(i), std::min(memory.freeBytes, memories[i].freeBytes)};
  }
  std::vector<Index> fitting(weights.size(), 0);
  std::size_t freeBytes = 0;
  for (std::size_t i = 0; i < weights.size(); ++i) {
    if (weights[i] == 0) continue;
    const Memory& memory = byGpu[memories[i].gpu];
    const auto bytes =
        static_cast<std::size_t>(static_cast<double>(memory.freeBytes) * (demand(i) / memory.totalDemand));
    const std::size_t usable = allocatableBytes(bytes);  // the share may be a rank with a pool of its own
    freeBytes += usable;
    fitting[i] = static_cast<Index>(usable / options.bytesPerItem);
  }
  if (const Index room = mostThatFits(n, 1, weights, fitting); room < n) {
    __extension__ const auto needed = static_cast<unsigned __int128>(n) * options.bytesPerItem;
    throw Error(
        Error::Kind::outOfMemory,
        fmt::format(
            "{} items of {} bytes need {} bytes, but the active GPUs have {} bytes free, room for {} items",
            n, options.bytesPerItem, needed, freeBytes, room));
  }
  for (std::size_t i = 0; i < capacities.size(); ++i) fitting[i] = std::min(fitting[i], capacities[i]);
  return fitting;
}

}  // namespace gpuctx::detail
