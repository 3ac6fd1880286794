#pragma once

#include <algorithm>
#include <cstdint>
#include <map>

namespace gpuctx::sim {

/// A vector clock: a position in each stream, by the stream's id.
using Clock = std::map<std::uint64_t, std::uint64_t>;

/// What a release makes visible: a clock for the threads of each GPU by its ordinal, and one for all others.
using Release = std::map<int, Clock>;
constexpr int wholeSystem = -1;

/// A clock counts the releases of a stream's kernels in several entries. Entry 0 is for the start of a
/// kernel, and its blocks take the others in turn. The number was chosen, not measured.
constexpr unsigned releaseEntriesForBlocks = 32;
constexpr std::uint64_t releasesOf(std::uint64_t stream, unsigned entry) {
  return stream | std::uint64_t{entry + 1} << 56;
}
/// The stream that a key of a clock belongs to.
constexpr std::uint64_t streamOf(std::uint64_t key) { return key % (std::uint64_t{1} << 56); }

inline void merge(Clock& into, const Clock& other) {
  for (const auto& [stream, position] : other) into[stream] = std::max(into[stream], position);
}

inline bool covers(const Clock& clock, std::uint64_t stream, std::uint64_t position) {
  const auto found = clock.find(stream);
  return found != clock.end() && found->second >= position;
}

}  // namespace gpuctx::sim
