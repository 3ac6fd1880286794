#pragma once

#include <algorithm>
#include <cstdint>
#include <map>

namespace gpuctx::sim {

/// A vector clock: a position in each stream, by the stream's id.
using Clock = std::map<std::uint64_t, std::uint64_t>;

inline void merge(Clock& into, const Clock& other) {
  for (const auto& [stream, position] : other) into[stream] = std::max(into[stream], position);
}

inline bool covers(const Clock& clock, std::uint64_t stream, std::uint64_t position) {
  const auto found = clock.find(stream);
  return found != clock.end() && found->second >= position;
}

}  // namespace gpuctx::sim
