#pragma once
#include <cstddef>
namespace gpuctx::detail {
struct Tuning { std::size_t stage = 4 << 20, piece = 4 << 20, task = 128 << 10, upRing = 10, downRing = 16, least = 1 << 20, slot = 16 << 20, parts = 8, leastPiece = 256<<10; int upMode = -1, downMode = -1; };
extern __attribute__((visibility("default"))) Tuning tuning;
}
