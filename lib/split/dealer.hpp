#pragma once

#include <gpuctx/range.hpp>

#include <deque>
#include <span>
#include <vector>

namespace gpuctx::detail {

/// The policy of `parallelFor`: it deals [0, n) in order, in chunks, to devices that ask and report back.
/// It has no clock and no lock.
class Dealer {
 public:
  /// The most chunks that a device holds: one running, and one queued behind it.
  static constexpr std::size_t depth = 2;

  /// `weights` is a first guess at the speeds. With `watched`, even a lone device gets short chunks.
  Dealer(Index n, Index granularity, Index maxChunk, std::span<const double> weights, bool watched);

  /// The device's next chunk. Empty if it holds enough, if all is dealt, or if the others would finish the
  /// rest sooner; then it should ask again when any chunk has finished. Some device always gets one.
  Range next(std::size_t device);
  /// The oldest chunk of a device kept it busy this long. A time that is not positive teaches nothing.
  void finished(std::size_t device, double seconds);
  bool exhausted() const { return next_ == n_; }

 private:
  struct Player {
    double share = 0;  ///< of the total speed; follows the timings slowly, since costs distort them
    double items = 0;  ///< these two sum its recent chunks
    double seconds = 0;
    double busy = 0;
    double worstRate = 0;   ///< in any chunk that was long enough to matter
    bool measured = false;  ///< its last chunk was long enough to show more than latency
    int chunks = 0;
    std::deque<Index> held;

    double rate() const { return items / seconds; }
    double undone() const;
  };

  double totalRate() const;
  double safeShare(const Player& player, double totalRate) const;
  double wantedItems(const Player& player) const;
  bool othersAreSooner(const Player& player) const;

  Index n_;
  Index granularity_;
  Index maxChunk_;
  bool watched_;
  Index next_ = 0;
  double latency_ = 0;  ///< the shortest chunk so far
  std::vector<Player> players_;
};

/// Rejects a largest chunk that holds no granule.
void validateMaxChunk(Index maxChunk, Index granularity);

}  // namespace gpuctx::detail
