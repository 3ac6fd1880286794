#pragma once

#include <array>
#include <optional>
#include <unordered_map>

#include "region.hpp"

namespace gpuctx::sim {

/// A set of addresses, with one bit for each byte of the pages that have any.
class ByteSet {
 public:
  void add(std::uintptr_t begin, std::uintptr_t end);
  void add(const ByteSet& other);

  /// The smallest range that contains the set.
  Region bounds() const;
  /// The lowest address that is in both, if there is one.
  std::optional<std::uintptr_t> firstCommon(const ByteSet& other) const;
  std::optional<std::uintptr_t> firstCommon(const Region& region) const;
  bool operator==(const ByteSet&) const = default;

 private:
  static constexpr std::size_t pageBytes = 4096;
  using Page = std::array<std::uint64_t, pageBytes / 64>;

  /// Sets the bits of those addresses that are in the page at `base`.
  static void mark(Page& page, std::uintptr_t base, std::uintptr_t begin, std::uintptr_t end);
  static void findCommon(const Page& a, const Page& b, std::uintptr_t base,
                         std::optional<std::uintptr_t>& lowest);

  std::unordered_map<std::uintptr_t, Page> pages_;  ///< by their first address
  std::uintptr_t begin_ = UINTPTR_MAX;
  std::uintptr_t end_ = 0;
};

}  // namespace gpuctx::sim
