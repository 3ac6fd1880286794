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

#if defined(__x86_64__)
constexpr std::size_t lineBytes = 64;

/// memcpy writes past the caches only for sizes far above a task's. CLDEMOTE does nothing on a CPU that lacks
/// it.
[[gnu::target("cldemote")]] void copyPastCache(const Copy& copy, bool demotesSource) {
  constexpr std::size_t batchBytes = std::size_t{16} << 10;
  // The CPU's own prefetching stops at the end of each page and of each row.
  constexpr std::size_t pageBytes = 4096;
  const std::size_t ahead = copy.width > 2 * pageBytes || copy.rows == 1
                                ? pageBytes
                                : divideUp(pageBytes, copy.width) * copy.from.pitch;
  for (std::size_t i = 0; i < copy.pieceCount(batchBytes); ++i) {
    const Copy batch = copy.piece(i, batchBytes);
    for (std::size_t row = 0; row < batch.rows; ++row) {
      std::byte* to = batch.to.data + row * batch.to.pitch;
      const std::byte* from = batch.from.data + row * batch.from.pitch;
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
      _cldemote(const_cast<std::byte*>(batch.from.data + at));
  }
  _mm_sfence();
}
#endif

}  // namespace

void copyOnHost(const Copy& copy, [[maybe_unused]] Cached cached) {
#if defined(__x86_64__)
  if (cached != Cached::both && copy.width >= 4 * lineBytes)
    return copyPastCache(copy, cached == Cached::neither);
#endif
  for (std::size_t row = 0; row < copy.rows; ++row)
    std::memcpy(copy.to.data + row * copy.to.pitch, copy.from.data + row * copy.from.pitch, copy.width);
}

void copyOnHost(const Copy& copy, HostThreadPool& threads) {
  if (copy.bytes() < tuning::minParallelHostCopyBytes || threads.size() == 0) return copyOnHost(copy);
  const auto tasks = hostCopyTasks(copy, Cached::source);
  threads.submit(*tasks);
  threads.wait(*tasks);
}

std::unique_ptr<TaskGroup> hostCopyTasks(const Copy& copy, Cached cached) {
  const std::size_t bytes = std::clamp(copy.bytes() / 16, tuning::minHostTaskBytes, tuning::maxHostTaskBytes);
  return std::make_unique<TaskGroup>(copy.pieceCount(bytes),
                                     [=](std::size_t task) { copyOnHost(copy.piece(task, bytes), cached); });
}

}  // namespace gpuctx::detail
