#include "split/binding.hpp"

#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <numeric>
#include <random>

using gpuctx::detail::bindRanks;
using Lists = std::vector<std::vector<int>>;

namespace {

Lists whereAllSeeAll(int ranks, int gpus) {
  std::vector<int> all(gpus);
  std::ranges::iota(all, 0);
  return bindRanks(Lists(ranks, all), std::vector(gpus, false));
}

/// The least number of ranks on the fullest GPU, over all ways to give each rank one.
int leastSharing(const Lists& seen, std::size_t rank, std::vector<int>& users) {  // NOLINT(misc-no-recursion)
  if (rank == seen.size()) return std::ranges::max(users);
  if (seen[rank].empty()) return leastSharing(seen, rank + 1, users);
  int least = 99;
  for (const int gpu : seen[rank]) {
    ++users[gpu];
    least = std::min(least, leastSharing(seen, rank + 1, users));
    --users[gpu];
  }
  return least;
}

}  // namespace

TEST_CASE("ranks that see the same GPUs get neighbouring ones") {
  CHECK(whereAllSeeAll(1, 4) == Lists{{0, 1, 2, 3}});
  CHECK(whereAllSeeAll(4, 4) == Lists{{0}, {1}, {2}, {3}});
  CHECK(whereAllSeeAll(2, 8) == Lists{{0, 1, 2, 3}, {4, 5, 6, 7}});
  CHECK(whereAllSeeAll(4, 2) == Lists{{0}, {0}, {1}, {1}});
  CHECK(whereAllSeeAll(2, 0) == Lists{{}, {}});
  for (int ranks = 1; ranks <= 20; ++ranks) {
    for (int gpus = ranks; gpus <= 20; ++gpus) {
      const auto [fewest, most] =
          std::ranges::minmax(whereAllSeeAll(ranks, gpus), {}, &std::vector<int>::size);
      REQUIRE(most.size() - fewest.size() <= 1);
    }
  }
}

TEST_CASE("an exclusive GPU has one rank, and the others share the rest") {
  CHECK(bindRanks(Lists(4, {0, 1}), {true, false}) == Lists{{1}, {0}, {1}, {1}});
  CHECK(bindRanks(Lists(3, {0}), {true}) == Lists{{0}, {}, {}});
}

TEST_CASE("whatever ranks see, each GPU is assigned to one that sees it, and shared as little as can be") {
  std::mt19937 random(4);
  for (int trial = 0; trial < 2000; ++trial) {
    const auto gpus = static_cast<int>(1 + random() % 5);
    Lists seen(1 + random() % 6);
    std::vector<int> viewers(gpus);
    for (std::vector<int>& view : seen) {
      for (int gpu = 0; gpu < gpus; ++gpu) {
        if (random() % 2 == 0) ++viewers[view.emplace_back(gpu)];
      }
    }
    const Lists assigned = bindRanks(seen, std::vector(gpus, false));
    CAPTURE(seen, assigned);
    std::vector<int> users(gpus);
    const int least = leastSharing(seen, 0, users);
    for (std::size_t rank = 0; rank < seen.size(); ++rank) {
      REQUIRE((std::ranges::includes(seen[rank], assigned[rank]) &&
               seen[rank].empty() == assigned[rank].empty()));
      for (const int gpu : assigned[rank]) ++users[gpu];
    }
    REQUIRE(std::ranges::max(users) == least);
    REQUIRE(std::ranges::count(users, 0) == std::ranges::count(viewers, 0));
  }
}
