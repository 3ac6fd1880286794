#pragma once

#include <cublas_v2.h>
#include <algorithm>
#include <random>

#include "support/gpus.hpp"

namespace gpuctx::test {

inline constexpr Index mebi = Index{1} << 20;

/// Returns random values in [-1, 1), for real and complex numbers.
template <class T>
std::vector<T> randomValues(Index count, unsigned seed = 1) {
  std::minstd_rand random(seed);
  const auto next = [&] { return static_cast<double>(random()) / (1 << 30) - 1; };
  std::vector<T> values(count);
  for (T& value : values) {
    if constexpr (std::is_integral_v<T>) {
      value = static_cast<T>(random());
    } else if constexpr (std::is_floating_point_v<T>) {
      value = static_cast<T>(next());
    } else {
      value = T(std::complex{next(), next()});
    }
  }
  return values;
}

/// Returns a random split of these items over all devices, in any order, often with empty shares.
inline Split randomSplit(Range items, std::minstd_rand& random) {
  std::vector<int> ids = GpuContext::instance().activeGPUs();
  std::ranges::shuffle(ids, random);
  std::vector<Index> ends(ids.size(), items.end);
  for (std::size_t i = 0; i + 1 < ends.size(); ++i)
    ends[i] = i > 0 && random() % 4 == 0 ? ends[i - 1]
                                         : items.begin + static_cast<Index>(random() % (items.size() + 1));
  std::ranges::sort(ends);
  std::vector<Share> shares;
  shares.reserve(ids.size());
  for (std::size_t i = 0; i < ids.size(); ++i)
    shares.push_back({ids[i], {i > 0 ? ends[i - 1] : items.begin, ends[i]}});
  return Split(shares);
}

/// Reads elements from memory of any kind.
template <class T>
std::vector<T> read(const T* first, Index count) {
  std::vector<T> values(count);
  copyBytes(values.data(), first, count * sizeof(T));
  return values;
}

/// Queues `values *= factor` on the main stream.
inline void scale(Device& device, double* values, Index count, double factor) {
  const DeviceGuard guard(device);
  check(cublasDscal_64(device.cublas(), count, &factor, values, 1));
}

/// Allocates the device's free memory, except for about this many bytes.
inline Array<char> leaveFree(Device& device, Index bytes) {
  const DeviceGuard guard(device);
  return Array<char>((device.memory().freeBytes - bytes) / (2 * mebi) * (2 * mebi));
}

/// The simulator's count, added up over the GPUs.
inline long totalCount(const char* kind) {
  long total = 0;
  for (int ordinal = 0; ordinal < (onContexts() ? 1 : needGpus(1)); ++ordinal)
    total += liveCount(kind, ordinal);
  return total;
}

/// Returns the number of live CUDA objects in the simulator.
inline long liveObjects() {
  long count = 0;
  for (const char* kind : {"stream", "event", "cublas", "cusparse", "allocation", "peer"})
    count += totalCount(kind);
  return count;
}

/// Returns how much the simulator's count increases during `action`.
inline long countDuring(const char* kind, const std::function<void()>& action) {
  const long before = totalCount(kind);
  action();
  return totalCount(kind) - before;
}

}  // namespace gpuctx::test
