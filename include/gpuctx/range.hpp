#pragma once

#include <gpuctx/export.hpp>

#include <cstdint>
#include <iosfwd>

namespace gpuctx {

/// The type of item numbers and counts. It is signed and has 64 bits, so a job may exceed 2^31 items.
using Index = std::int64_t;

/// A half-open range of items: begin, begin + 1, ..., end - 1.
struct Range {
  Index begin = 0;  ///< The first item.
  Index end = 0;    ///< One past the last item.

  /// Returns the number of items.
  constexpr Index size() const { return end - begin; }
  /// Returns true if there are no items.
  constexpr bool empty() const { return end <= begin; }
  /// Returns true if begin <= item < end.
  constexpr bool contains(Index item) const { return begin <= item && item < end; }
  /// Compares both bounds, so empty ranges at different positions are not equal.
  friend constexpr bool operator==(Range, Range) = default;
};

/// Prints "[begin, end)".
GPUCTX_API std::ostream& operator<<(std::ostream& out, Range range);

}  // namespace gpuctx
