#pragma once

#include <gpuctx/export.hpp>
#include <gpuctx/range.hpp>

#include <cstddef>
#include <initializer_list>
#include <iosfwd>
#include <vector>

namespace gpuctx {
namespace detail {
struct GlobalPlan;
struct Plan;
}  // namespace detail

struct Share {
  int device = 0;  ///< an id
  Range range;

  friend constexpr bool operator==(Share, Share) = default;
};

/// Which device has which items. It keeps its devices, whatever `setActiveGPUs` does later.
class GPUCTX_API Split {
 public:
  Split() = default;
  /// Each range must begin where the one before it ends, and a device may appear once. Ranges may be empty.
  explicit Split(std::vector<Share> shares);
  explicit Split(std::initializer_list<Share> shares) : Split(std::vector(shares)) {}

  std::size_t size() const { return shares_.size(); }
  const Share& operator[](std::size_t position) const;
  auto begin() const { return shares_.begin(); }
  auto end() const { return shares_.end(); }

  /// What the shares cover together; it need not start at 0.
  Range range() const;
  /// The items of a device; empty if it has no share.
  Range rangeOf(int device) const;
  /// The id of the device that has an item.
  int owner(Index item) const;

  /// Whether it is one rank's part of a Cluster's split over several.
  bool spansRanks() const { return spansRanks_; }

  friend bool operator==(const Split& a, const Split& b) { return a.shares_ == b.shares_; }

 private:
  friend struct detail::Plan;  // whose shares need no checking

  friend struct detail::GlobalPlan;
  std::vector<Share> shares_;
  bool spansRanks_ = false;
};

/// Prints "GPU 0: [0, 10)".
GPUCTX_API std::ostream& operator<<(std::ostream& out, Share share);
/// Prints the shares on one line.
GPUCTX_API std::ostream& operator<<(std::ostream& out, const Split& split);

}  // namespace gpuctx
