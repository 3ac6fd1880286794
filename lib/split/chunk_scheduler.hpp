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
    bool isProbe;  ///< one granule, to time the latency
  };

  /// A finished chunk. `seconds` is 0 if the chunk was so short that `rate` is only a lower bound.
  struct Timing {
    std::size_t device;
    Range range;
    double seconds;
    double rate;
  };

  struct DeviceStats {
    double share = 0;       ///< its fraction of the total speed
    double confidence = 1;  ///< the fraction of `share` that its last chunk confirms
    double evidence = 0;    ///< the seconds of the comparisons that `share` is based on
    double rate = 0;        ///< items per second in its last chunk
    double busySeconds = 0;
    double chunksTimed = 0;
    std::deque<Chunk> inFlight;

    double safeShare() const { return share * confidence; }
    double itemsInFlight() const;
    double pendingItems() const;
  };

  double remaining() const { return static_cast<double>(n_ - next_); }
  double maxShare() const { return std::ranges::max_element(devices_, {}, &DeviceStats::share)->share; }
  bool shouldProbe(const DeviceStats& stats) const;
  double chunkSize(const DeviceStats& stats) const;
  bool othersFinishSooner(const DeviceStats& stats) const;
  void updateShares(const Timing& timing);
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
  double latency_ = 0;              ///< the seconds that one granule of the recent items takes
  std::optional<double> probedAt_;  ///< the `busySeconds` of the device that ran the last probe
  double totalRateAtProbe_ = 0;
};

/// Throws if `maxChunk` is less than one granule.
void validateMaxChunk(Index maxChunk, Index granularity);

}  // namespace gpuctx::detail
