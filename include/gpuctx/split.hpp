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
}  // namespace detail

/// The items that are assigned to one device.
struct Share {
  int device = 0;  ///< The id of the device.
  Range range;     ///< Its items, which may be none.

  /// Compares the device and both bounds of the range.
  friend constexpr bool operator==(Share, Share) = default;
};

/// An immutable assignment of consecutive ranges of items to devices, usually from `GpuContext::split`. It
/// keeps its devices even if the active set changes.
class GPUCTX_API Split {
 public:
  /// Constructs a split with no shares, on which a run does nothing.
  Split() = default;
  /// Constructs a split by hand. Each range must begin where the previous one ends, and each device may
  /// appear only once; otherwise this throws an Error. Ranges may be empty.
  explicit Split(std::vector<Share> shares);
  /// The same, for a braced list of shares.
  explicit Split(std::initializer_list<Share> shares) : Split(std::vector(shares)) {}

  /// Returns the number of shares, including empty ones.
  std::size_t size() const { return shares_.size(); }
  /// Returns a share by its position, which is not necessarily its device id. Throws an Error if the position
  /// is out of range.
  const Share& operator[](std::size_t position) const;
  /// Returns an iterator to the first share. Shares are in the order of their items.
  auto begin() const { return shares_.begin(); }
  /// Returns an iterator past the last share.
  auto end() const { return shares_.end(); }

  /// Returns the union of all shares, which does not have to start at 0.
  Range range() const;
  /// Returns the items of the device with this id, or an empty range if it has no share.
  Range rangeOf(int device) const;
  /// Returns the id of the device that an item is assigned to. Throws an Error if the item is outside
  /// `range()`.
  int owner(Index item) const;

  /// Returns true if this is one rank's part of a split over several MPI ranks.
  bool spansRanks() const { return spansRanks_; }

  /// Compares the shares in order, including empty ones.
  friend bool operator==(const Split& a, const Split& b) { return a.shares_ == b.shares_; }

 private:
  friend struct detail::GlobalPlan;
  std::vector<Share> shares_;
  bool spansRanks_ = false;
};

/// Prints, for example, "GPU 0: [0, 10)".
GPUCTX_API std::ostream& operator<<(std::ostream& out, Share share);
/// Prints the shares on one line, separated by commas.
GPUCTX_API std::ostream& operator<<(std::ostream& out, const Split& split);

}  // namespace gpuctx
