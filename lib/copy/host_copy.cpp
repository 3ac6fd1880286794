#include "copy/host_copy.hpp"

#include <algorithm>
#include <cstdint>
#include <cstring>

#if defined(__x86_64__)
#include <immintrin.h>
#endif

#include "core/bytes.hpp"

namespace gpuctx::detail {
namespace {

/// Shorter tasks crowd the crew's lock, and longer ones leave threads idle.
constexpr std::size_t shortestTask = std::size_t{128} << 10;
constexpr std::size_t longestTask = std::size_t{256} << 10;

#if defined(__x86_64__)
constexpr std::size_t lineBytes = 64;

/// memcpy writes past the caches only for sizes far above a task's. CLDEMOTE does nothing on a CPU that lacks
/// it.
[[gnu::target("cldemote")]] void copyPastCache(const Block& block, bool demotesSource) {
  constexpr std::size_t batchBytes = std::size_t{16} << 10;
  // The CPU's own prefetching stops at the end of each page and of each row.
  constexpr std::size_t pageBytes = 4096;
  const std::size_t ahead = block.width > 2 * pageBytes || block.rows == 1
                                ? pageBytes
                                : divideUp(pageBytes, block.width) * block.fromPitch;
  for (std::size_t i = 0; i < block.pieceCount(batchBytes); ++i) {
    const Block batch = block.piece(i, batchBytes);
    for (std::size_t row = 0; row < batch.rows; ++row) {
      std::byte* to = batch.to + row * batch.toPitch;
      const std::byte* from = batch.from + row * batch.fromPitch;
      const std::size_t head = std::min(batch.width, -reinterpret_cast<std::uintptr_t>(to) % lineBytes);
      const std::size_t tail = batch.width - (batch.width - head) % lineBytes;
      std::memcpy(to, from, head);
      for (std::size_t line = head; line < tail; line += lineBytes) {
        __builtin_prefetch(from + line + ahead, 0, 2);
#pragma GCC unroll 4
        for (std::size_t at = 0; at < lineBytes; at += sizeof(__m128i))
          _mm_stream_si128(reinterpret_cast<__m128i*>(to + line + at),
                           _mm_loadu_si128(reinterpret_cast<const __m128i*>(from + line + at)));
      }
      std::memcpy(to + tail, from + tail, batch.width - tail);
    }
    for (std::size_t at = 0; demotesSource && at < batch.bytes(); at += lineBytes)
      _cldemote(const_cast<std::byte*>(batch.from + at));
  }
  _mm_sfence();
}
#endif

}  // namespace

void copyOnHost(const Block& block, [[maybe_unused]] Cached cached) {
#if defined(__x86_64__)
  if (cached != Cached::both && block.width >= 4 * lineBytes)
    return copyPastCache(block, cached == Cached::neither);
#endif
  for (std::size_t row = 0; row < block.rows; ++row)
    std::memcpy(block.to + row * block.toPitch, block.from + row * block.fromPitch, block.width);
}

TaskGroup copyChore(const Block& block, Cached cached) {
  const std::size_t most = std::clamp(block.bytes() / 16, shortestTask, longestTask);
  return {block.pieceCount(most), [=](std::size_t task) { copyOnHost(block.piece(task, most), cached); }};
}

}  // namespace gpuctx::detail
