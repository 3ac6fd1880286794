#include "split/dealer.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/reject.hpp"
#include "split/divide.hpp"

// Note [Sizing a chunk]
// Every chunk costs a launch and a tail in which SMs idle, so there should be few. But a chunk cannot be
// taken back, and the items ahead may cost far more, or far less, than those timed so far. Each limit below
// guards against one way of being wrong. Sizes are fractions of a device's fair part of the items.

namespace gpuctx::detail {
namespace {

/// A score may be far off, so the first chunks start at this size, and grow fourfold.
constexpr double firstPart = 1.0 / 1024;
/// Cheap items may be followed by dear ones. Two chunks of this size at five times the mean cost still
/// leave the others time to catch up.
constexpr double largestPart = 1.0 / 16;
/// Dear items may be followed by free ones, and then the job ends at once. So a chunk takes at most this
/// part of the time so far plus a cautious part of the time foreseen.
constexpr double longestPart = 1.0 / 18;
constexpr double trustInForecast = 1.0 / 4;
/// Toward the end a chunk is this part of what remains, down to a size that is not worth dividing.
constexpr double tailPart = 1.0 / 4;
constexpr double smallestPart = 1.0 / 384;

constexpr double mostCaution = 1.0 / 3;
constexpr double leastRateAhead = 1.0 / 3;
/// So that a stop or a progress bar need not wait.
constexpr double longestSeconds = 0.05;
/// In latencies: the shortest chunk that tells a speed, that the time limits may ask for, and in the tail.
constexpr double latenciesToMeasure = 4;
constexpr double latenciesPerChunk = 24;
constexpr double latenciesInTail = 2;

/// How much of the earlier chunks a rate remembers, and how fast a share follows the rates.
constexpr double memory = 0.5;
constexpr double fastestRise = 1.3;
constexpr double fastestFall = 1.5;

}  // namespace

void validateMaxChunk(Index maxChunk, Index granularity) {
  if (maxChunk < granularity)
    reject("maxChunk is {}, but must be at least the granularity, {}", maxChunk, granularity);
}

Dealer::Dealer(Index n, Index granularity, Index maxChunk, std::span<const double> weights, bool watched)
    : n_(n), granularity_(granularity), maxChunk_(maxChunk), watched_(watched), players_(weights.size()) {
  validate(n, granularity, weights);
  validateMaxChunk(maxChunk, granularity);
  const double total = std::reduce(weights.begin(), weights.end());
  for (std::size_t i = 0; i < weights.size(); ++i) players_[i].share = weights[i] / total;
}

/// The running chunk is taken to be half done.
double Dealer::Player::undone() const {
  return held.empty() ? 0
                      : std::reduce(held.begin(), held.end(), 0.0) - static_cast<double>(held.front()) / 2;
}

/// Items per second of all devices together, on recent items; 0 before any timing.
double Dealer::totalRate() const {
  double rate = 0;
  double share = 0;
  for (const Player& player : players_) {
    if (player.seconds == 0) continue;
    rate += player.rate();
    share += player.share;
  }
  return share > 0 ? rate / share : 0;
}

/// A device that seems slow is believed at once; one that seems fast may just have had cheap items.
double Dealer::safeShare(const Player& player, double totalRate) const {
  return player.measured ? std::min(player.share, player.rate() / totalRate) : player.share;
}

double Dealer::wantedItems(const Player& player) const {
  const auto n = static_cast<double>(n_);
  const auto left = static_cast<double>(n_ - next_);
  if (players_.size() == 1 && !watched_) return n;
  if (player.chunks == 0) return 0;  // one granule, whose time is the latency

  const double rate = totalRate();
  const double share = safeShare(player, rate);
  double largestShare = 0;
  double worstRate = rate;
  for (const Player& each : players_) {
    largestShare = std::max(largestShare, each.share);
    if (each.worstRate > 0) worstRate = std::min(worstRate, each.worstRate / each.share);
  }
  const double caution = std::max(mostCaution, std::sqrt(player.share / largestShare));
  const double ahead = player.measured ? std::max(leastRateAhead, std::min(1.0, 2 * worstRate / rate)) : 1;

  double items = share * std::max(left * tailPart * caution * ahead, n * smallestPart * caution);
  if (player.seconds > 0) items = std::max(items, player.rate() * latency_ * latenciesInTail);
  items = std::min(
      items, share * n * std::min(largestPart, firstPart * std::pow(4.0, std::min(player.chunks - 1, 8))));
  if (player.measured) {
    const double longest =
        std::min(longestSeconds, (player.busy + left / rate * trustInForecast) * longestPart * caution);
    const double feared = std::min(player.rate(), 1.5 * player.share * worstRate);
    items =
        std::min(items, std::max(feared * longest, player.rate() * latency_ * latenciesPerChunk * caution));
  }
  // Never more than would have it finish after the others.
  double undone = left;
  for (const Player& other : players_) undone += other.undone();
  return std::min(items, share * undone - player.undone());
}

/// Whether the others would finish all that is left before this device finished one more granule.
bool Dealer::othersAreSooner(const Player& player) const {
  const double rate = totalRate();
  const auto granule = static_cast<double>(std::min(granularity_, n_ - next_));
  const double finish =
      (std::reduce(player.held.begin(), player.held.end(), 0.0) + granule) / safeShare(player, rate);
  double sooner = 0;
  for (const Player& other : players_) {
    if (&other == &player || other.share == 0) continue;
    const double granules = (finish * safeShare(other, rate) - other.undone()) / granule;
    sooner += std::max(0.0, std::floor(granules * (1 - 1e-9))) * granule;
  }
  return sooner >= static_cast<double>(n_ - next_);
}

Range Dealer::next(std::size_t device) {
  Player& player = players_[device];
  if (exhausted() || player.held.size() == depth || othersAreSooner(player)) return {};
  const Index left = n_ - next_;
  const double wanted = wantedItems(player);
  Index size = wanted >= static_cast<double>(left) ? left : static_cast<Index>(std::max(0.0, wanted));
  if (size < left || size > maxChunk_) {
    size = std::min(left, std::max(granularity_, std::min(size, maxChunk_) / granularity_ * granularity_));
  }
  player.held.push_back(size);
  player.chunks += player.chunks < std::numeric_limits<int>::max();
  next_ += size;
  return {next_ - size, next_};
}

void Dealer::finished(std::size_t device, double seconds) {
  Player& player = players_[device];
  const auto items = static_cast<double>(player.held.front());
  player.held.pop_front();
  if (!(seconds > 0) || std::isinf(seconds)) return;
  latency_ = latency_ > 0 ? std::min(latency_, seconds) : seconds;
  player.items = player.items * memory + items;
  player.seconds = player.seconds * memory + seconds;
  player.busy += seconds;
  player.measured = seconds >= latency_ * latenciesToMeasure;
  if (!player.measured) return;
  if (seconds > player.busy * longestPart / 4 && seconds > latency_ * 8 &&
      (player.worstRate == 0 || items / seconds < player.worstRate)) {
    player.worstRate = items / seconds;
  }

  player.share =
      std::clamp(player.rate() / totalRate(), player.share / fastestFall, player.share * fastestRise);
  double total = 0;
  for (const Player& each : players_) total += each.share;
  for (Player& each : players_) each.share /= total;
}

}  // namespace gpuctx::detail
