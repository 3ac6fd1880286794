#include "mpi/offers.hpp"

#include <algorithm>
#include <cstring>
#include <optional>

#include "core/errors.hpp"
#include "mpi/disagreement.hpp"
#include "mpi/mixing.hpp"
#include "split/memory_limit.hpp"

namespace gpuctx::detail {

static_assert(sizeof(Heading) == offerWords * sizeof(Index) && sizeof(Offer) == sizeof(Heading));

Heading Heading::of(Index n, const SplitOptions& options, bool isActive) {
  std::uint64_t digest = 0;
  // A sum of words that are each hashed with their place, so that none has to wait for the one before.
  std::uint64_t place = 0;
  const auto add = [&](auto word) { digest += mixed(place += 0x9e3779b97f4a7c15, word); };
  for (const std::size_t word : {static_cast<std::size_t>(options.score), options.bytesPerItem,
                                 options.costs.size(), options.runningCosts.size()})
    add(word);
  std::ranges::for_each(options.costs, add);
  // A split reads a running total only where a granule ends.
  const Index items = std::min(n, std::ssize(options.runningCosts) - 1);
  for (Range granule; options.granularity > 0 && granule.end < items;) {
    granule = {granule.end, granule.end + std::min(options.granularity, items - granule.end)};
    add(options.runningCosts.cost(granule));
  }
  return {n, options.granularity, digest >> 2, !options.weights.empty(), isActive};
}

Offers::Offers(const std::vector<std::vector<Index>>& gpus) {
  for (const std::vector<Index>& ofRank : gpus) {
    counts.push_back(offerWords * (1 + static_cast<int>(ofRank.size())));
    starts.push_back(starts.back() + counts.back());
    gpus_.insert(gpus_.end(), ofRank.begin(), ofRank.end());
  }
  words.resize(starts.back());
}

void Offers::write(int rank, const Heading& heading, std::span<const Offer> offers) {
  Index* first = &words[starts[rank]];
  std::memcpy(first, &heading, sizeof heading);
  std::ranges::copy(std::as_bytes(offers), reinterpret_cast<std::byte*>(first + offerWords));
}

Heading Offers::headingOf(int rank) const {
  Heading heading{};
  std::memcpy(&heading, &words[starts[rank]], sizeof heading);
  return heading;
}

void Offers::requireAgreement(const char* call) const {
  const Heading first = headingOf(0);
  std::optional<int> firstActive;
  for (int rank = 0; rank < rankCount(); ++rank) {
    const Heading heading = headingOf(rank);
    requireSame(call, {"n", first.n}, heading.n, rank);
    requireSame(call, {"the granularity", first.granularity}, heading.granularity, rank);
    if (heading.digest != first.digest)
      throwInvalid("in {}, rank {} has other costs, another score or another bytesPerItem than rank 0", call,
                   rank);
    if (!heading.isActive) continue;
    if (!firstActive) firstActive = rank;
    if (heading.hasWeights == headingOf(*firstActive).hasWeights) continue;
    throwInvalid("in {}, rank {} gives weights, but rank {} gives none", call,
                 heading.hasWeights ? rank : *firstActive, heading.hasWeights ? *firstActive : rank);
  }
  if (!firstActive)
    throwInvalid("{} needs a GPU, but none of the {} ranks has a usable one", call, rankCount());
}

SplitOptions Offers::resolve(const char* call, const SplitOptions& own) const {
  requireAgreement(call);
  const Index n = headingOf(0).n;
  SplitOptions options{.granularity = own.granularity,
                       .costs = own.costs,
                       .runningCosts = own.runningCosts,
                       .bytesPerItem = own.bytesPerItem};
  options.weights.resize(gpus_.size());
  std::vector<MemoryOfShare> memories(own.bytesPerItem > 0 ? gpus_.size() : 0);
  for (int rank = 0; rank < rankCount(); ++rank) {
    for (int device = firstDevice(rank); device < firstDevice(rank + 1); ++device) {
      Offer offer{};
      std::memcpy(&offer, &words[std::size_t{offerWords} * (device + rank + 1)], sizeof offer);
      options.weights[device] = offer.weight;
      if (!memories.empty()) memories[device] = {gpus_[device], offer.freeBytes};
      if (offer.capacity >= n) continue;
      options.capacities.resize(gpus_.size(), n);
      options.capacities[device] = offer.capacity;
    }
  }
  if (!memories.empty())
    options.capacities = limitByMemory(n, options, options.weights, options.capacities, memories);
  return options;
}

}  // namespace gpuctx::detail
