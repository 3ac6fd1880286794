#include "split/chunk_scheduler.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/errors.hpp"
#include "core/floating_point_scope.hpp"
#include "split/divide.hpp"

// Note [Sizing a chunk]
// A chunk cannot be taken back, and the items ahead may cost far more, or far less, than those timed so far.
// That speaks for small chunks. But each chunk ends with a tail in which SMs idle, about as long as one item
// takes alone: microseconds for some kernels, milliseconds for others. So the fastest device now and then
// times a single granule. Where that latency is negligible, chunks are careful; where it is not they grow
// bolder. Sizes are fractions of a device's fair part of
// the items.

namespace gpuctx::detail {
namespace {

/// A score may be far off, so chunks start at this size, and grow with each timing.
constexpr double firstPart = 1.0 / 400;
constexpr double growth = 8;
/// Cheap items may be followed by dear ones. Two chunks of this size at five times the mean cost still fit.
constexpr double largestPart = 1.0 / 11;

/// A careful chunk is this part of what remains, down to a size that is not worth dividing.
constexpr double carefulPart = 1.0 / 16;
constexpr double smallestPart = 1.0 / 700;
/// Dear items may be followed by free ones, and then the job ends at once. So a careful chunk takes at most
/// this part of the time so far plus some of the time foreseen.
constexpr double longestPart = 1.0 / 32;
constexpr double trustInForecast = 0.4;
/// So that a stop or a progress bar need not wait.
constexpr double longestSeconds = 0.05;

/// A bold chunk lasts this many latencies, if that is no more than this part of what remains.
constexpr double latenciesPerChunk = 60;
constexpr double boldPart = 0.25;
constexpr double fewestLatencies = 6;
/// The latency is timed again when the run has grown this much longer or the items this much dearer, if that
/// is a small loss.
constexpr double probeSpacing = 8;
constexpr double probeRise = 4;
constexpr double latenciesPerProbe = 40;
/// A shorter chunk shows more of the latency than of a speed.
constexpr double latenciesToMeasure = 2;

/// How much of the earlier chunks the total rate remembers.
constexpr double memory = 0.5;

/// A comparison counts by its seconds. The scores count as this many of the shortest chunk, and old
/// comparisons fade by this factor with each new one.
constexpr double trustInScores = 20;
constexpr double evidenceMemory = 0.6;
/// A device may fall this far short of its share before its chunks shrink at once.
constexpr double benefitOfDoubt = 1.5;

}  // namespace

void validateMaxChunk(Index maxChunk, Index granularity) {
  if (maxChunk < granularity) {
    throwInvalid("maxChunk is {}, but must be at least the granularity, {}", maxChunk, granularity);
  }
}

ChunkScheduler::ChunkScheduler(Index n, Index granularity, Index maxChunk, std::span<const double> weights,
                               bool watched)
    : n_(n), granularity_(granularity), maxChunk_(maxChunk), watched_(watched), players_(weights.size()) {
  validate(n, granularity, weights);
  validateMaxChunk(maxChunk, granularity);
  const double total = std::reduce(weights.begin(), weights.end());
  for (std::size_t i = 0; i < weights.size(); ++i) players_[i].share = weights[i] / total;
}

double ChunkScheduler::Player::heldItems() const {
  double total = 0;
  for (const Chunk& chunk : held) total += static_cast<double>(chunk.range.size());
  return total;
}

/// The running chunk is taken to be half done.
double ChunkScheduler::Player::undone() const {
  return held.empty() ? 0 : heldItems() - static_cast<double>(held.front().range.size()) / 2;
}

double ChunkScheduler::largestShare() const {
  return std::ranges::max_element(players_, {}, &Player::share)->share;
}

bool ChunkScheduler::wantsProbe(const Player& player) const {
  if (player.share < largestShare()) return false;
  if (!probedAt_) return true;
  const double affordable = latency_ * latenciesPerProbe;
  if (player.busy - *probedAt_ < affordable || left() < totalRate_ * affordable) return false;
  return player.busy > *probedAt_ * probeSpacing || totalRate_ * probeRise < probedRate_;
}

double ChunkScheduler::wantedItems(const Player& player) const {
  const auto n = static_cast<double>(n_);
  const double share = player.safeShare();
  // A small device's chunks span few items, so a spike hits them hardest, and its idling costs least.
  const double caution = std::pow(player.share / largestShare(), 0.25);

  double items = share * caution * std::max(left() * carefulPart, n * smallestPart);
  if (player.rate > 0) {
    const double rate = totalRate_ > 0 ? share * totalRate_ : player.rate;
    if (totalRate_ > 0) {
      const double longest = (player.busy + left() / totalRate_ * trustInForecast) * longestPart * caution;
      items = std::min(items, rate * std::min(longest, longestSeconds));
    }
    const double boldSeconds =
        watched_ ? std::min(latency_ * latenciesPerChunk, longestSeconds) : latency_ * latenciesPerChunk;
    const double bold = std::min(rate * boldSeconds, share * left() * boldPart * caution);
    items = std::max({items, bold, rate * latency_ * fewestLatencies});
  }
  items = std::min(items, share * n * std::min(largestPart, firstPart * std::pow(growth, player.timings)));

  // Never more than would have it finish after the others.
  double undone = left();
  for (const Player& other : players_) undone += other.undone();
  return std::min(items, share * undone - player.undone());
}

/// Whether the others would finish all that is left before this device finished one more granule.
bool ChunkScheduler::othersAreSooner(const Player& player) const {
  const double granule = std::min(static_cast<double>(granularity_), left());
  const double finish = (player.heldItems() + granule) / player.safeShare();
  double sooner = 0;
  for (const Player& other : players_) {
    if (&other == &player || other.share == 0) continue;
    const double granules = (finish * other.safeShare() - other.undone()) / granule;
    sooner += std::max(0.0, std::floor(granules * (1 - 1e-9))) * granule;
  }
  return sooner >= left();
}

Range ChunkScheduler::next(std::size_t device) {
  const FloatingPointScope noTraps;
  Player& player = players_[device];
  if (exhausted() || player.held.size() == depth || othersAreSooner(player)) return {};
  const bool alone = players_.size() == 1 && !watched_;
  const bool probe = !alone && wantsProbe(player);
  if (probe) {
    probedAt_ = player.busy;
    probedRate_ = totalRate_;
  }
  const double wanted = alone ? left() : probe ? 0 : std::max(0.0, wantedItems(player));

  const Index rest = n_ - next_;
  Index size = wanted >= left() ? rest : static_cast<Index>(wanted);
  if (size < rest || size > maxChunk_) {
    size = std::min(rest, std::max(granularity_, std::min(size, maxChunk_) / granularity_ * granularity_));
  }
  next_ += size;
  player.held.push_back({{next_ - size, next_}, probe});
  return player.held.back().range;
}

void ChunkScheduler::finished(std::size_t device, double seconds) {
  const FloatingPointScope noTraps;
  Player& player = players_[device];
  const Chunk chunk = player.held.front();
  player.held.pop_front();
  if (!chunk.probe) ++player.timings;
  if (!std::isnormal(seconds) || seconds < 0) return;
  player.busy += seconds;
  shortest_ = shortest_ > 0 ? std::min(shortest_, seconds) : seconds;
  latency_ = chunk.probe ? seconds : std::min(latency_, seconds);
  if (chunk.probe) return;

  const auto items = static_cast<double>(chunk.range.size());
  player.rate = items / seconds;
  const bool measured = seconds >= latenciesToMeasure * std::max(latency_, shortest_);
  compareWithNeighbours({device, chunk.range, measured ? seconds : 0, items / (seconds - latency_ / 2)});
  // A chunk far behind the front shows an old rate.
  if (chunk.range.end >= ratedUpTo_) followRate(chunk.range, player.rate / player.share, measured);
  // Shares follow slowly, but a device that seems far slower than its own is given less at once.
  player.doubt = measured ? std::min(1.0, benefitOfDoubt * player.rate / (player.share * totalRate_)) : 1;
}

void ChunkScheduler::followRate(Range range, double total, bool measured) {
  if (!measured && total < totalRate_) return;  // a short chunk shows only a least rate
  totalRate_ = wasMeasured_ ? 1 / std::lerp(1 / total, 1 / totalRate_, memory) : total;
  ratedUpTo_ = range.begin;
  wasMeasured_ = measured;
}

/// Costs distort every timing, but least between chunks that lie side by side.
void ChunkScheduler::compareWithNeighbours(const Timing& timing) {
  const auto at = recent_.emplace(timing.range.begin, timing).first;
  const auto compare = [&](const Timing& other) {
    if (other.device == timing.device) return;
    Player& a = players_[timing.device];
    Player& b = players_[other.device];
    const double lead = timing.rate / other.rate / (a.share / b.share);
    // Latency only ever makes a device seem slow, so the time of the one that does tells how much to believe.
    const double weight = lead < 1 ? timing.seconds : other.seconds;
    if (weight == 0) return;
    for (const auto& [player, factor] : {std::pair{&a, lead}, {&b, 1 / lead}}) {
      player->evidence = player->evidence * evidenceMemory + weight;
      const double belief = weight / (player->evidence + trustInScores * shortest_);
      player->share *= std::pow(factor, belief / 2);
    }
  };
  const auto near = [&](Range first, Range second) {
    return second.begin - first.end <= std::max(first.size(), second.size());
  };
  if (at != recent_.begin() && near(std::prev(at)->second.range, timing.range))
    compare(std::prev(at)->second);
  if (const auto after = std::next(at); after != recent_.end() && near(timing.range, after->second.range))
    compare(after->second);
  if (recent_.size() > 64 * players_.size()) recent_.erase(recent_.begin());

  double total = 0;
  for (const Player& player : players_) total += player.share;
  for (Player& player : players_) player.share /= total;
}

}  // namespace gpuctx::detail
