#include "split/binding.hpp"

#include <algorithm>
#include <cstdlib>
#include <functional>

namespace gpuctx::detail {
namespace {

using Lists = std::vector<std::vector<int>>;

constexpr int none = -1;

/// Puts items into bins as evenly as their choices allow. Each starts in the bin nearest its own position,
/// and moves only along a chain of moves that takes an item from a fuller bin to an emptier one. When no such
/// chain is left, no better result exists.
class BinAssignment {
 public:
  /// `penalty(bin, count)` is the cost of that many items in a bin. It must increase with the count.
  using Penalty = std::function<int(int, int)>;

  BinAssignment(std::span<const std::vector<int>> choices, std::size_t bins, Penalty penalty)
      : contents(bins), choices_(choices), penalty_(std::move(penalty)) {
    for (std::size_t item = 0; item < choices.size(); ++item) {
      const auto place = static_cast<int>(item * bins / choices.size());
      const auto nearest =
          std::ranges::min_element(choices[item], {}, [&](int bin) { return std::abs(bin - place); });
      if (nearest != choices[item].end()) contents[*nearest].push_back(static_cast<int>(item));
    }
    for (bool moved = true; moved;) {
      moved = false;
      for (int bin = 0; bin < std::ssize(contents); ++bin) {
        while (moveItemOut(bin)) moved = true;
      }
    }
  }

  Lists contents;

 private:
  int penaltyWith(int bin, int more) const {
    return penalty_(bin, static_cast<int>(contents[bin].size()) + more);
  }

  bool moveItemOut(int source) {
    struct Step {
      int from = none;
      int item = none;
    };
    std::vector<Step> into(contents.size());
    std::vector<int> reached{source};
    for (std::size_t next = 0; next < reached.size(); ++next) {
      for (const int item : contents[reached[next]]) {
        for (const int bin : choices_[item]) {
          if (bin == source || into[bin].from != none) continue;
          into[bin] = {reached[next], item};
          reached.push_back(bin);
          if (penaltyWith(bin, 1) >= penaltyWith(source, 0)) continue;
          for (int at = bin; at != source; at = into[at].from) {
            std::erase(contents[into[at].from], into[at].item);
            contents[at].push_back(into[at].item);
          }
          return true;
        }
      }
    }
    return false;
  }

  std::span<const std::vector<int>> choices_;
  Penalty penalty_;
};

/// Every rank must see at least one GPU.
Lists assignGpus(const Lists& visible, const std::vector<bool>& exclusive) {
  const auto ranks = static_cast<int>(visible.size());
  // First a GPU for each rank, and then a rank for each GPU that is left.
  Lists users = BinAssignment(visible, exclusive.size(), [&](int gpu, int count) {
                  return exclusive[gpu] && count > 1 ? ranks + count : count;
                }).contents;
  Lists candidates(exclusive.size());
  for (int rank = 0; rank < ranks; ++rank) {
    for (const int gpu : visible[rank]) {
      if (users[gpu].empty()) candidates[gpu].push_back(rank);
    }
  }
  Lists assigned =
      BinAssignment(candidates, visible.size(), [](int /*rank*/, int count) { return count; }).contents;
  for (int gpu = 0; gpu < std::ssize(users); ++gpu) {
    if (exclusive[gpu] && users[gpu].size() > 1) users[gpu] = {std::ranges::min(users[gpu])};
    for (const int rank : users[gpu]) assigned[rank].push_back(gpu);
  }
  for (std::vector<int>& gpus : assigned) std::ranges::sort(gpus);
  return assigned;
}

}  // namespace

Lists bindRanks(std::span<const std::vector<int>> visible, const std::vector<bool>& exclusive) {
  // Ranks that see no GPU are left out, so that rank positions line up with GPU positions.
  Lists withGpus;
  std::ranges::remove_copy_if(visible, std::back_inserter(withGpus), &std::vector<int>::empty);
  Lists assigned = assignGpus(withGpus, exclusive);
  for (std::ptrdiff_t rank = 0; rank < std::ssize(visible); ++rank) {
    if (visible[rank].empty()) assigned.emplace(assigned.begin() + rank);
  }
  return assigned;
}

}  // namespace gpuctx::detail
