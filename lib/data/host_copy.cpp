#include "data/host_copy.hpp"

#include <cstdint>
#include <cstring>
#include "data/tuning.hpp"

#if defined(__x86_64__)
#include <immintrin.h>
#endif

namespace gpuctx::detail {
Tuning tuning;
namespace {

__attribute__((target("cldemote"))) void demote(const std::byte* first, std::size_t bytes) {
  for (std::size_t i = 0; i < bytes; i += 64) _cldemote(const_cast<std::byte*>(first + i));
}

void streamRow(std::byte* to, const std::byte* from, std::size_t bytes) {
  const std::size_t head = std::min(bytes, -reinterpret_cast<std::uintptr_t>(to) % 64);
  std::memcpy(to, from, head);
  std::size_t at = head;
  for (; at + 64 <= bytes; at += 64) {
    for (std::size_t i = at; i < at + 64; i += 16)
      _mm_stream_si128(reinterpret_cast<__m128i*>(to + i), _mm_loadu_si128(reinterpret_cast<const __m128i*>(from + i)));
  }
  std::memcpy(to + at, from + at, bytes - at);
}

}  // namespace

void copyOnHost(const Block& block, Cache cache) {
  const int mode = int(cache);
  for (std::size_t row = 0; row < block.rows; ++row) for (std::size_t at = 0; at < block.width; at += 16384) {
    std::byte* to = block.to + row * block.toPitch + at;
    const std::byte* from = block.from + row * block.fromPitch + at;
    const std::size_t n = std::min<std::size_t>(16384, block.width - at);
    if (mode & 1) streamRow(to, from, n);
    else std::memcpy(to, from, n);
    if (mode & 2) demote(to, n);
    if (mode & 4) demote(from, n);
  }
  _mm_sfence();
}

Chore copyChore(const Block& block, Cache cache) {
  const std::size_t most = std::clamp<std::size_t>(block.bytes() / 16, tuning.task, 256 << 10);
  return {block.pieceCount(most), [=](std::size_t task) { copyOnHost(block.piece(task, most), cache); }};
}

}  // namespace gpuctx::detail
