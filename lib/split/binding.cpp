#include "split/binding.hpp"

#include <algorithm>
#include <cstdlib>
#include <functional>

namespace gpuctx::detail {
namespace {

using Lists = std::vector<std::vector<int>>;

constexpr int nowhere = -1;

/// Puts items into bins as evenly as their choices allow. Each begins in the bin nearest to its own place,
/// and moves only along a chain of moves that takes an item from a fuller bin to an emptier one. When no such
/// chain is left, no better result exists.
class Spreading {
 public:
  /// `burden(bin, count)` is how bad it is for a bin to hold that many; it rises with the count.
  using Burden = std::function<int(int, int)>;

  Spreading(std::span<const std::vector<int>> choices, std::size_t bins, Burden burden)
      : contents(bins), choices_(choices), burden_(std::move(burden)) {
    for (std::size_t item = 0; item < choices.size(); ++item) {
      const auto place = static_cast<int>(item * bins / choices.size());
      const auto nearest =
          std::ranges::min_element(choices[item], {}, [&](int bin) { return std::abs(bin - place); });
      if (nearest != choices[item].end()) contents[*nearest].push_back(static_cast<int>(item));
    }
    for (bool moved = true; moved;) {
      moved = false;
      for (int bin = 0; bin < std::ssize(contents); ++bin) {
        while (relieve(bin)) moved = true;
      }
    }
  }

  Lists contents;

 private:
  int burdenWith(int bin, int more) const {
    return burden_(bin, static_cast<int>(contents[bin].size()) + more);
  }

  bool relieve(int source) {
    struct Step {
      int from = nowhere;
      int item = nowhere;
    };
    std::vector<Step> into(contents.size());
    std::vector<int> reached{source};
    for (std::size_t next = 0; next < reached.size(); ++next) {
      for (const int item : contents[reached[next]]) {
        for (const int bin : choices_[item]) {
          if (bin == source || into[bin].from != nowhere) continue;
          into[bin] = {reached[next], item};
          reached.push_back(bin);
          if (burdenWith(bin, 1) >= burdenWith(source, 0)) continue;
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
  Burden burden_;
};

/// Every rank sees a GPU.
Lists deal(const Lists& seen, const std::vector<bool>& exclusive) {
  const auto ranks = static_cast<int>(seen.size());
  // First a GPU for each rank, and then a rank for each GPU that is left.
  Lists users = Spreading(seen, exclusive.size(), [&](int gpu, int count) {
                  return exclusive[gpu] && count > 1 ? ranks + count : count;
                }).contents;
  Lists seers(exclusive.size());
  for (int rank = 0; rank < ranks; ++rank) {
    for (const int gpu : seen[rank]) {
      if (users[gpu].empty()) seers[gpu].push_back(rank);
    }
  }
  Lists dealt = Spreading(seers, seen.size(), [](int /*rank*/, int count) { return count; }).contents;
  for (int gpu = 0; gpu < std::ssize(users); ++gpu) {
    if (exclusive[gpu] && users[gpu].size() > 1) users[gpu] = {std::ranges::min(users[gpu])};
    for (const int rank : users[gpu]) dealt[rank].push_back(gpu);
  }
  for (std::vector<int>& gpus : dealt) std::ranges::sort(gpus);
  return dealt;
}

}  // namespace

Lists bindRanks(std::span<const std::vector<int>> seen, const std::vector<bool>& exclusive) {
  // Ranks that see no GPU would put the others out of line with theirs.
  Lists seeing;
  std::ranges::remove_copy_if(seen, std::back_inserter(seeing), &std::vector<int>::empty);
  Lists dealt = deal(seeing, exclusive);
  for (std::ptrdiff_t rank = 0; rank < std::ssize(seen); ++rank) {
    if (seen[rank].empty()) dealt.emplace(dealt.begin() + rank);
  }
  return dealt;
}

}  // namespace gpuctx::detail
