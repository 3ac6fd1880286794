#pragma once

#include <gpuctx/range.hpp>

#include <algorithm>
#include <deque>
#include <map>
#include <optional>
#include <span>
#include <vector>

namespace gpuctx::detail {

/// The policy of `parallelFor`. It assigns [0, n) in order, in chunks, to devices that request them and
/// report how long they took. It reads no clock and is not thread-safe.
///
/// A granule is `granularity` items, the unit in which chunks are cut. The latency is the time that a chunk
/// of one granule takes, and a probe is such a chunk, assigned in order to measure it.
class ChunkScheduler {
 public:
  /// The maximum number of chunks in flight on a device: one running, and one queued behind it.
  static constexpr std::size_t depth = 2;

  /// `weights` is a first estimate of the speeds. With `interactive`, which is for a loop that reports
  /// progress or can be stopped, even a single device gets short chunks.
  ChunkScheduler(Index n, Index granularity, Index maxChunk, std::span<const double> weights,
                 bool interactive);

  /// The device's next chunk. It is empty if the device's queue is full, if all items are assigned, or if the
  /// other devices would finish the rest sooner. Ask again when any chunk has finished.
  Range next(std::size_t device);
  /// Reports the duration of the device's oldest chunk. A duration that is not positive is ignored.
  void finished(std::size_t device, double seconds);
  bool exhausted() const { return next_ == n_; }

 private:
  struct Chunk {
    Range range;
    bool isProbe;
  };

  /// A finished chunk. `seconds` is 0 if the chunk was so short that `rate` is only a lower bound.
  struct Timing {
    std::size_t device;
    Range range;
    double seconds;
    double rate;  ///< items per second, corrected for the idle SMs at the end of the chunk
  };

  struct DeviceStats {
    double speedFraction = 0;    ///< its fraction of the total speed
    double slowdownFactor = 1;   ///< below 1 if its last chunk was far slower than predicted
    double comparedSeconds = 0;  ///< the total weight of the comparisons behind `speedFraction`
    double rate = 0;             ///< items per second in its last chunk, uncorrected
    double busySeconds = 0;
    double chunksTimed = 0;
    std::deque<Chunk> inFlight;

    double cautiousSpeedFraction() const { return speedFraction * slowdownFactor; }
    double itemsInFlight() const;
    double pendingItems() const;
  };

  double remaining() const { return static_cast<double>(n_ - next_); }
  double maxSpeedFraction() const {
    return std::ranges::max_element(devices_, {}, &DeviceStats::speedFraction)->speedFraction;
  }
  bool shouldProbe(const DeviceStats& stats) const;
  double chunkSize(const DeviceStats& stats) const;
  bool othersFinishSooner(const DeviceStats& stats) const;
  void updateSpeedFractions(const Timing& timing);
  void updateTotalRate(Range range, double total, bool measured);

  Index n_;
  Index granularity_;
  Index maxChunk_;
  bool interactive_;
  Index next_ = 0;
  std::vector<DeviceStats> devices_;

  std::map<Index, Timing> recent_;  ///< by first item
  double totalRate_ = 0;            ///< items per second of all devices together
  Index totalRateAt_ = 0;           ///< the first item of the last chunk that updated it
  bool totalRateIsMeasured_ = false;
  double shortestSeconds_ = 0;      ///< of all chunks so far
  double latency_ = 0;              ///< the last probe's seconds, or those of a shorter chunk since
  std::optional<double> probedAt_;  ///< the `busySeconds` of the device that ran the last probe
  double totalRateAtProbe_ = 0;
};

/// Throws if `maxChunk` is less than one granule.
void validateMaxChunk(Index maxChunk, Index granularity);

}  // namespace gpuctx::detail
