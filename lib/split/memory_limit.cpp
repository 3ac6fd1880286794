#include "split/memory_limit.hpp"

#include <algorithm>
#include <limits>
#include <unordered_map>

#include "core/errors.hpp"
#include "split/divide.hpp"
#include "split/least_time.hpp"

namespace gpuctx::detail {
namespace {

/// A pool grows in steps of this size, and CUDA keeps the last 2 MiB. Measured on an H100 with CUDA 13.0.
constexpr std::size_t poolStepBytes = std::size_t{32} << 20;
constexpr std::size_t driverBytes = std::size_t{2} << 20;
/// For the streams and kernels that are yet to be loaded.
constexpr std::size_t reserveBytes = std::size_t{16} << 20;
/// For the alignment of each array, and the small buffers beside them.
constexpr std::size_t slackBytes = std::size_t{1} << 20;

}  // namespace

std::size_t allocatableBytes(std::size_t freeBytes) {
  if (freeBytes < poolStepBytes + driverBytes) return 0;
  return std::max<std::size_t>(1, (freeBytes - reserveBytes) / poolStepBytes) * poolStepBytes - slackBytes;
}

std::vector<Index> limitByMemory(Index n, const SplitOptions& options, std::span<const double> weights,
                                 std::span<const Index> capacities, std::span<const MemoryOfShare> memories) {
  // Shares of one memory divide it by what each would take if there were enough.
  std::vector<Index> ends(weights.size());
  divide(n, options, weights, capacities, ends);
  const std::vector<Range> wanted = rangesFrom(ends);
  const auto claim = [&](std::size_t i) { return static_cast<double>(wanted[i].size()) + 1e-3; };
  struct Memory {
    double claims = 0;
    std::size_t freeBytes = std::numeric_limits<std::size_t>::max();
  };
  std::unordered_map<Index, Memory> byGpu;
  for (std::size_t i = 0; i < weights.size(); ++i) {
    if (weights[i] == 0) continue;
    Memory& memory = byGpu[memories[i].gpu];
    memory = {memory.claims + claim(i), std::min(memory.freeBytes, memories[i].freeBytes)};
  }
  std::vector<Index> fitting(weights.size(), 0);
  std::size_t freeBytes = 0;
  for (std::size_t i = 0; i < weights.size(); ++i) {
    if (weights[i] == 0) continue;
    const Memory& memory = byGpu[memories[i].gpu];
    const auto bytes =
        static_cast<std::size_t>(static_cast<double>(memory.freeBytes) * (claim(i) / memory.claims));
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
