#pragma once

#include <gpuctx/range.hpp>

#include <deque>
#include <map>
#include <optional>
#include <span>
#include <vector>

namespace gpuctx::detail {

/// The policy of `parallelFor`: it deals [0, n) in order, in chunks, to devices that ask and report back.
/// It has no clock and no lock.
class ChunkScheduler {
 public:
  /// The most chunks that a device holds: one running, and one queued behind it.
  static constexpr std::size_t depth = 2;

  /// `weights` is a first guess at the speeds. With `watched`, even a lone device gets short chunks.
  ChunkScheduler(Index n, Index granularity, Index maxChunk, std::span<const double> weights, bool watched);

  /// The device's next chunk. Empty if it holds enough, if all is dealt, or if the others would finish the
  /// rest sooner; then it should ask again when any chunk has finished. Some device always gets one.
  Range next(std::size_t device);
  /// The oldest chunk of a device kept it busy this long. A time that is not positive teaches nothing.
  void finished(std::size_t device, double seconds);
  bool exhausted() const { return next_ == n_; }

 private:
  struct Chunk {
    Range range;
    bool probe;  ///< one granule, to time the latency
  };

  /// A finished chunk. Its seconds are 0 if it was too short to show more than a least rate.
  struct Timing {
    std::size_t device;
    Range range;
    double seconds;
    double rate;
  };

  struct Player {
    double share = 0;     ///< of the total speed
    double doubt = 1;     ///< the part of that which its last chunk bears out
    double evidence = 0;  ///< the seconds of the comparisons behind its share
    double rate = 0;      ///< items per second in its last chunk
    double busy = 0;
    double timings = 0;
    std::deque<Chunk> held;

    double safeShare() const { return share * doubt; }
    double heldItems() const;
    double undone() const;
  };

  double left() const { return static_cast<double>(n_ - next_); }
  double largestShare() const;
  bool wantsProbe(const Player& player) const;
  double wantedItems(const Player& player) const;
  bool othersAreSooner(const Player& player) const;
  void compareWithNeighbours(const Timing& timing);
  void followRate(Range range, double total, bool measured);

  Index n_;
  Index granularity_;
  Index maxChunk_;
  bool watched_;
  Index next_ = 0;
  std::vector<Player> players_;

  std::map<Index, Timing> recent_;  ///< by first item
  double totalRate_ = 0;            ///< of all devices together, on the latest items
  Index ratedUpTo_ = 0;
  bool wasMeasured_ = false;
  double shortest_ = 0;             ///< of all chunks so far
  double latency_ = 0;              ///< of one granule among the recent items
  std::optional<double> probedAt_;  ///< how long its device had been busy
  double probedRate_ = 0;
};

/// Rejects a largest chunk that holds no granule.
void validateMaxChunk(Index maxChunk, Index granularity);

}  // namespace gpuctx::detail
