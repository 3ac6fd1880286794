#include "split/chunk_scheduler.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/errors.hpp"
#include "core/floating_point_scope.hpp"
#include "core/tuning.hpp"
#include "split/divide.hpp"

// Note [Sizing a chunk]
// A chunk cannot be reassigned, and the items ahead may cost far more or far less than those timed so far.
// That favors small chunks. But each chunk ends with a tail in which SMs are idle, about as long as one item
// takes alone: microseconds for some kernels, milliseconds for others. So the fastest device occasionally
// runs a probe, whose duration (the latency) estimates that tail. If the latency is negligible, chunks stay
// small. Otherwise they grow to amortize it.

namespace gpuctx::detail {

void validateMaxChunk(Index maxChunk, Index granularity) {
  if (maxChunk < granularity) {
    throwInvalid("maxChunk is {}, but must be at least the granularity, {}", maxChunk, granularity);
  }
}

ChunkScheduler::ChunkScheduler(Index n, Index granularity, Index maxChunk, std::span<const double> weights,
                               bool interactive)
    : n_(n),
      granularity_(granularity),
      maxChunk_(maxChunk),
      interactive_(interactive),
      devices_(weights.size()) {
  validate(n, granularity, weights);
  validateMaxChunk(maxChunk, granularity);
  const double total = std::reduce(weights.begin(), weights.end());
  for (std::size_t i = 0; i < weights.size(); ++i) devices_[i].speedFraction = weights[i] / total;
}

double ChunkScheduler::DeviceStats::itemsInFlight() const {
  double total = 0;
  for (const Chunk& chunk : inFlight) total += static_cast<double>(chunk.range.size());
  return total;
}

/// The running chunk is assumed to be half done.
double ChunkScheduler::DeviceStats::pendingItems() const {
  return inFlight.empty() ? 0 : itemsInFlight() - static_cast<double>(inFlight.front().range.size()) / 2;
}

bool ChunkScheduler::shouldProbe(const DeviceStats& stats) const {
  if (stats.speedFraction < maxSpeedFraction()) return false;
  if (!probedAt_) return true;
  const double minInterval = latency_ * tuning::latenciesPerProbe;
  if (stats.busySeconds - *probedAt_ < minInterval || remaining() < totalRate_ * minInterval) return false;
  return stats.busySeconds > *probedAt_ * tuning::probeTimeFactor ||
         totalRate_ * tuning::probeCostFactor < totalRateAtProbe_;
}

/// In items, before rounding. Each stage overrides those before it.
double ChunkScheduler::chunkSize(const DeviceStats& stats) const {
  const auto n = static_cast<double>(n_);
  const double cautiousFraction = stats.cautiousSpeedFraction();
  // A slow device gets smaller chunks: a spike in cost delays it most, and its idle time matters least.
  const double scale = std::pow(stats.speedFraction / maxSpeedFraction(), tuning::slowDeviceExponent);

  // 1. Start from a fraction of the remaining items, so that chunks shrink toward the end.
  double items = cautiousFraction * scale *
                 std::max(remaining() * tuning::chunkOfRemaining, n * tuning::minChunkFraction);
  if (stats.rate > 0) {
    const double rate = totalRate_ > 0 ? cautiousFraction * totalRate_ : stats.rate;
    // 2. Shrink the chunk if it would last too long, either for this job or for a stop request.
    if (totalRate_ > 0) {
      const double jobSeconds = stats.busySeconds + remaining() / totalRate_ * tuning::forecastWeight;
      const double maxSeconds =
          std::min(jobSeconds * tuning::chunkOfJobTime * scale, tuning::maxChunkSeconds);
      items = std::min(items, rate * maxSeconds);
    }
    // 3. Grow it to amortize the latency: to many latencies if enough items remain, and to a few in any case.
    double seconds = latency_ * tuning::latenciesPerChunk;
    if (interactive_) seconds = std::min(seconds, tuning::maxChunkSeconds);
    const double amortized =
        std::min(rate * seconds, cautiousFraction * remaining() * tuning::amortizedChunkOfRemaining * scale);
    items = std::max({items, amortized, rate * latency_ * tuning::minLatenciesPerChunk});
  }
  // 4. Limit it to a fraction of all items, which starts small and grows with each of the device's timings.
  const double grown = tuning::firstChunkFraction * std::pow(tuning::chunkGrowth, stats.chunksTimed);
  items = std::min(items, cautiousFraction * n * std::min(tuning::maxChunkFraction, grown));

  // 5. Limit it so that this device does not finish after the others.
  double pending = remaining();
  for (const DeviceStats& other : devices_) pending += other.pendingItems();
  return std::min(items, cautiousFraction * pending - stats.pendingItems());
}

/// Whether the others would finish all that is left before this device finished one more granule.
bool ChunkScheduler::othersFinishSooner(const DeviceStats& stats) const {
  const double granule = std::min(static_cast<double>(granularity_), remaining());
  const double finish = (stats.itemsInFlight() + granule) / stats.cautiousSpeedFraction();
  // A tie does not count as sooner, or equal devices would each leave the last granule to the other.
  constexpr double justBelowOne = 1 - 1e-9;
  double sooner = 0;
  for (const DeviceStats& other : devices_) {
    if (&other == &stats || other.speedFraction == 0) continue;
    const double granules = (finish * other.cautiousSpeedFraction() - other.pendingItems()) / granule;
    sooner += std::max(0.0, std::floor(granules * justBelowOne)) * granule;
  }
  return sooner >= remaining();
}

Range ChunkScheduler::next(std::size_t device) {
  const FloatingPointScope noTraps;
  DeviceStats& stats = devices_[device];
  if (exhausted() || stats.inFlight.size() == depth || othersFinishSooner(stats)) return {};
  const bool alone = devices_.size() == 1 && !interactive_;
  const bool isProbe = !alone && shouldProbe(stats);
  if (isProbe) {
    probedAt_ = stats.busySeconds;
    totalRateAtProbe_ = totalRate_;
  }
  const double wanted = alone ? remaining() : isProbe ? 0 : std::max(0.0, chunkSize(stats));

  const Index rest = n_ - next_;
  Index size = wanted >= remaining() ? rest : static_cast<Index>(wanted);
  // Round down to whole granules within `maxChunk`, but take at least one. Only the last chunk may have a
  // partial granule.
  if (size < rest || size > maxChunk_) {
    size = std::min(rest, std::max(granularity_, std::min(size, maxChunk_) / granularity_ * granularity_));
  }
  next_ += size;
  stats.inFlight.push_back({{next_ - size, next_}, isProbe});
  return stats.inFlight.back().range;
}

void ChunkScheduler::finished(std::size_t device, double seconds) {
  const FloatingPointScope noTraps;
  DeviceStats& stats = devices_[device];
  const Chunk chunk = stats.inFlight.front();
  stats.inFlight.pop_front();
  if (!chunk.isProbe) ++stats.chunksTimed;
  if (!std::isnormal(seconds) || seconds < 0) return;
  stats.busySeconds += seconds;
  shortestSeconds_ = shortestSeconds_ > 0 ? std::min(shortestSeconds_, seconds) : seconds;
  latency_ = chunk.isProbe ? seconds : std::min(latency_, seconds);
  if (chunk.isProbe) return;

  const auto items = static_cast<double>(chunk.range.size());
  stats.rate = items / seconds;
  const bool measured = seconds >= tuning::latenciesToMeasureRate * std::max(latency_, shortestSeconds_);
  // `stats.rate` includes the tail, as a prediction of a chunk's duration must. A comparison of devices must
  // not depend on their chunks' sizes, so it leaves out the part of the tail that is lost, estimated as half.
  const double correctedRate = items / (seconds - latency_ / 2);
  updateSpeedFractions({device, chunk.range, measured ? seconds : 0, correctedRate});
  // A chunk that lies far behind the newest one has an outdated rate.
  if (chunk.range.end >= totalRateAt_)
    updateTotalRate(chunk.range, stats.rate / stats.speedFraction, measured);
  // Speed fractions adapt slowly, but a device that is far slower than predicted gets less at once.
  stats.slowdownFactor =
      measured ? std::min(1.0, tuning::toleratedSlowdown * stats.rate / (stats.speedFraction * totalRate_))
               : 1;
}

void ChunkScheduler::updateTotalRate(Range range, double total, bool measured) {
  if (!measured && total < totalRate_) return;  // a short chunk gives only a lower bound
  totalRate_ = totalRateIsMeasured_ ? 1 / std::lerp(1 / total, 1 / totalRate_, tuning::rateDecay) : total;
  totalRateAt_ = range.begin;
  totalRateIsMeasured_ = measured;
}

/// Compares the chunk with its neighbors on other devices, because nearby items tend to cost about the same.
void ChunkScheduler::updateSpeedFractions(const Timing& timing) {
  const auto at = recent_.emplace(timing.range.begin, timing).first;
  const auto compare = [&](const Timing& other) {
    if (other.device == timing.device) return;
    DeviceStats& a = devices_[timing.device];
    DeviceStats& b = devices_[other.device];
    // Above 1 if `a` was faster, relative to `b`, than their speed fractions predict.
    const double measuredOverPredicted = timing.rate / other.rate / (a.speedFraction / b.speedFraction);
    // Latency lowers a chunk's rate, and the more so the shorter the chunk. So the chunk that seems fast
    // really was, but the one that seems slow may only have been short. Its duration is the comparison's
    // weight.
    const double weight = measuredOverPredicted < 1 ? timing.seconds : other.seconds;
    if (weight == 0) return;
    for (const auto& [stats, factor] :
         {std::pair{&a, measuredOverPredicted}, {&b, 1 / measuredOverPredicted}}) {
      stats->comparedSeconds = stats->comparedSeconds * tuning::comparisonDecay + weight;
      const double gain = weight / (stats->comparedSeconds + tuning::scoreWeightInChunks * shortestSeconds_);
      stats->speedFraction *= std::pow(factor, gain / 2);  // each device takes half of the correction
    }
  };
  const auto near = [&](Range first, Range second) {
    return second.begin - first.end <= std::max(first.size(), second.size());
  };
  if (at != recent_.begin() && near(std::prev(at)->second.range, timing.range))
    compare(std::prev(at)->second);
  if (const auto after = std::next(at); after != recent_.end() && near(timing.range, after->second.range))
    compare(after->second);
  if (recent_.size() > tuning::timingsKeptPerDevice * devices_.size()) recent_.erase(recent_.begin());

  double total = 0;
  for (const DeviceStats& stats : devices_) total += stats.speedFraction;
  for (DeviceStats& stats : devices_) stats.speedFraction /= total;
}

}  // namespace gpuctx::detail
