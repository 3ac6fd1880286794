#include "split/dealer.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/reject.hpp"
#include "split/divide.hpp"

// Note [Sizing a chunk]
// A chunk cannot be taken back, and the items ahead may cost far more, or far less, than those timed so far.
// That speaks for small chunks. But each chunk ends with a tail in which SMs idle, about as long as one item
// takes alone: microseconds for some kernels, milliseconds for others. So the fastest device now and then
// times a single granule. Where that latency is negligible, chunks are careful; where it is not they grow
// bolder, the less so the more the costs have jumped about. Sizes are fractions of a device's fair part of
// the items.

namespace gpuctx::detail {
namespace {

/// A score may be far off, so chunks start at this size, and grow with each timing.
constexpr double firstPart = 1.0 / 384;
constexpr double growth = 8;
/// Cheap items may be followed by dear ones. Two chunks of this size at five times the mean cost still fit.
constexpr double largestPart = 1.0 / 11;

/// A careful chunk is this part of what remains, down to a size that is not worth dividing.
constexpr double carefulPart = 1.0 / 14;
constexpr double smallestPart = 1.0 / 400;
/// Dear items may be followed by free ones, and then the job ends at once. So a careful chunk takes at most
/// this part of the time so far plus a little of the time foreseen.
constexpr double longestPart = 1.0 / 28;
constexpr double trustInForecast = 1.0 / 3;
/// So that a stop or a progress bar need not wait.
constexpr double longestSeconds = 0.05;

/// A bold chunk lasts this many latencies, if that is no more than this part of what remains.
constexpr double latenciesPerChunk = 64;
constexpr double boldPart = 0.9;
constexpr double fewestLatencies = 3;
/// The latency is timed again each time the run has grown this much longer, if that is a small loss.
constexpr double probeSpacing = 4;
constexpr double latenciesPerProbe = 30;

/// How much of the earlier chunks a rate remembers, and how fast a share follows the rates.
constexpr double memory = 0.6;
constexpr double fastestRise = 1.3;
constexpr double fastestFall = 1.5;
/// How much of a surprise is left after each device has finished a chunk, and the largest that counts.
constexpr double surpriseMemory = 0.89;
constexpr double largestSurprise = 8;

}  // namespace

void validateMaxChunk(Index maxChunk, Index granularity) {
  if (maxChunk < granularity) {
    reject("maxChunk is {}, but must be at least the granularity, {}", maxChunk, granularity);
  }
}

Dealer::Dealer(Index n, Index granularity, Index maxChunk, std::span<const double> weights, bool watched)
    : n_(n), granularity_(granularity), maxChunk_(maxChunk), watched_(watched), players_(weights.size()) {
  validate(n, granularity, weights);
  validateMaxChunk(maxChunk, granularity);
  const double total = std::reduce(weights.begin(), weights.end());
  for (std::size_t i = 0; i < weights.size(); ++i) players_[i].share = weights[i] / total;
}

double Dealer::Player::heldItems() const {
  double total = 0;
  for (const Chunk& chunk : held) total += chunk.items;
  return total;
}

/// The running chunk is taken to be half done.
double Dealer::Player::undone() const { return held.empty() ? 0 : heldItems() - held.front().items / 2; }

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

double Dealer::largestShare() const { return std::ranges::max_element(players_, {}, &Player::share)->share; }

/// A device that seems slow is believed at once; one that seems fast may just have had cheap items.
double Dealer::safeShare(const Player& player, double totalRate) const {
  return player.measured ? std::min(player.share, player.rate() / totalRate) : player.share;
}

bool Dealer::wantsProbe(const Player& player) const {
  if (player.share < largestShare()) return false;
  if (!probedAt_) return true;
  const double affordable = latency_ * latenciesPerProbe;
  return player.busy > std::max(*probedAt_ * probeSpacing, affordable) && left() > totalRate() * affordable;
}

double Dealer::wantedItems(const Player& player) const {
  const auto n = static_cast<double>(n_);
  const double rate = totalRate();
  const double share = safeShare(player, rate);

  // A small device's chunks span few items, so a spike hits them hardest, and its idling costs least.
  const double caution = std::pow(player.share / largestShare(), 0.25);

  double items = share * caution * std::max(left() * carefulPart, n * smallestPart);
  if (player.measured) {
    const double longest = (player.busy + left() / rate * trustInForecast) * longestPart * caution;
    items = std::min(items, player.rate() * std::min(longest, longestSeconds));
  }
  if (player.seconds > 0) {
    const double perLatency = player.rate() * latency_;
    const double bold = std::min(perLatency * latenciesPerChunk,
                                 share * left() * boldPart * std::sqrt(caution) / (surprise_ * surprise_));
    items = std::max({items, bold, perLatency * fewestLatencies});
  }
  items = std::min(items, share * n * std::min(largestPart, firstPart * std::pow(growth, player.timings)));

  // Never more than would have it finish after the others.
  double undone = left();
  for (const Player& other : players_) undone += other.undone();
  return std::min(items, share * undone - player.undone());
}

/// Whether the others would finish all that is left before this device finished one more granule.
bool Dealer::othersAreSooner(const Player& player) const {
  const double rate = totalRate();
  const double granule = std::min(static_cast<double>(granularity_), left());
  const double finish = (player.heldItems() + granule) / safeShare(player, rate);
  double sooner = 0;
  for (const Player& other : players_) {
    if (&other == &player || other.share == 0) continue;
    const double granules = (finish * safeShare(other, rate) - other.undone()) / granule;
    sooner += std::max(0.0, std::floor(granules * (1 - 1e-9))) * granule;
  }
  return sooner >= left();
}

Range Dealer::next(std::size_t device) {
  Player& player = players_[device];
  if (exhausted() || player.held.size() == depth || othersAreSooner(player)) return {};
  const bool alone = players_.size() == 1 && !watched_;
  const bool probe = !alone && wantsProbe(player);
  if (probe) probedAt_ = player.busy;
  const double wanted = alone ? left() : probe ? 0 : std::max(0.0, wantedItems(player));

  const Index rest = n_ - next_;
  Index size = wanted >= left() ? rest : static_cast<Index>(wanted);
  if (size < rest || size > maxChunk_) {
    size = std::min(rest, std::max(granularity_, std::min(size, maxChunk_) / granularity_ * granularity_));
  }
  player.held.push_back({static_cast<double>(size), probe});
  next_ += size;
  return {next_ - size, next_};
}

void Dealer::finished(std::size_t device, double seconds) {
  Player& player = players_[device];
  const Chunk chunk = player.held.front();
  player.held.pop_front();
  if (!chunk.probe) ++player.timings;
  if (!std::isnormal(seconds) || seconds < 0) return;
  player.busy += seconds;
  shortest_ = shortest_ > 0 ? std::min(shortest_, seconds) : seconds;
  latency_ = chunk.probe ? seconds : std::min(latency_, seconds);
  if (chunk.probe) return;

  surprise_ = std::pow(surprise_, std::pow(surpriseMemory, 1 / static_cast<double>(players_.size())));
  // Only a fall in cost counts: it ends a spike or foretells a cliff, while a rise leaves more to balance
  // with. Chunks that are mostly latency differ in rate even where costs do not.
  if (std::min(seconds, player.seconds) > 8 * shortest_) {
    surprise_ = std::max(surprise_, std::min(largestSurprise, chunk.items / seconds / player.rate()));
  }
  player.items = player.items * memory + chunk.items;
  player.seconds = player.seconds * memory + seconds;
  player.measured = seconds >= 2 * shortest_;
  if (!player.measured) return;

  player.share =
      std::clamp(player.rate() / totalRate(), player.share / fastestFall, player.share * fastestRise);
  double total = 0;
  for (const Player& each : players_) total += each.share;
  for (Player& each : players_) each.share /= total;
}

}  // namespace gpuctx::detail
