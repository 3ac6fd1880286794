#include <gpuctx/divide.hpp>

#include <array>
#include <cmath>
#include <limits>
#include <numeric>
#include <random>

#include "support/errors.hpp"

using namespace gpuctx;

namespace {

using Sizes = std::vector<Index>;
constexpr Index most = std::numeric_limits<Index>::max();
constexpr double infinity = std::numeric_limits<double>::infinity();

/// The sizes of the shares, after checking that they cover [0, n) on boundaries that are allowed.
Sizes sizesOf(Index n, const SplitOptions& options) {
  Sizes sizes;
  Index next = 0;
  bool valid = true;
  for (const Range range : divide(n, options)) {
    valid = valid && range.begin == next && range.end >= next &&
            (range.end == n || range.end % options.granularity == 0);
    valid = valid && (options.weights[sizes.size()] > 0 || range.empty());
    valid = valid && (options.capacities.empty() || range.size() <= options.capacities[sizes.size()]);
    sizes.push_back(range.size());
    next = range.end;
  }
  REQUIRE((valid && next == n && sizes.size() == options.weights.size()));
  return sizes;
}

double timeOf(const SplitOptions& options, std::size_t share, Index begin, Index end) {
  if (begin == end) return 0;
  if (options.weights[share] == 0 || (!options.capacities.empty() && end - begin > options.capacities[share]))
    return infinity;
  const double cost = options.costs.empty()
                          ? static_cast<double>(end - begin)
                          : std::reduce(options.costs.begin() + begin, options.costs.begin() + end);
  return cost / options.weights[share];
}

double finishOf(Index n, const SplitOptions& options) {
  double finish = 0;
  Index begin = 0;
  for (std::size_t share = 0; const Index size : sizesOf(n, options)) {
    finish = std::max(finish, timeOf(options, share++, begin, begin + size));
    begin += size;
  }
  return finish;
}

/// Tries every split.
double bestFinish(Index n, const SplitOptions& options, std::size_t share = 0, Index begin = 0) {
  if (share == options.weights.size()) return begin == n ? 0 : infinity;
  double best = infinity;
  for (Index end = begin; end <= n; ++end) {
    if (end != n && end % options.granularity != 0) continue;
    best =
        std::min(best, std::max(timeOf(options, share, begin, end), bestFinish(n, options, share + 1, end)));
  }
  return best;
}

/// Whether some split finishes by the deadline: each share in turn takes all the granules that it can.
bool canFinishBy(double deadline, Index n, const SplitOptions& options) {
  Index begin = 0;
  for (std::size_t share = 0; share < options.weights.size(); ++share) {
    if (timeOf(options, share, begin, n) <= deadline) return true;
    Index end = begin;
    for (Index granules = Index{1} << 62; granules > 0; granules /= 2) {
      if (granules <= (n - end) / options.granularity &&
          timeOf(options, share, begin, end + granules * options.granularity) <= deadline)
        end += granules * options.granularity;
    }
    begin = end;
  }
  return false;
}

/// Equal, similar or up to twelve orders of magnitude apart, and in some lists mostly 0.
std::vector<double> randomWeights(std::mt19937_64& random, std::size_t count) {
  const double orders = std::array{0.0, 0.6, 12.0}[random() % 3];
  const bool sparse = random() % 4 == 0;
  std::vector<double> weights(count);
  for (double& weight : weights)
    weight =
        sparse && random() % 4 > 0 ? 0 : std::pow(10, orders * static_cast<double>(random() % 1000) / 1000);
  weights[random() % count] = 1;
  return weights;
}

}  // namespace

TEST_CASE("a GPU twice as fast gets twice the rows") {
  CHECK(sizesOf(900, {.weights = {2, 1}}) == Sizes{600, 300});
}

TEST_CASE("leftover items go to the shares that finish them soonest") {
  CHECK(sizesOf(10, {.weights = {1, 1, 1, 1}}) == Sizes{3, 3, 2, 2});
  CHECK(sizesOf(1, {.weights = {10, 1, 10}}) == Sizes{1, 0, 0});
  CHECK(sizesOf(6, {.weights = {10, 1}}) == Sizes{6, 0});
  CHECK(sizesOf(100, {.weights = {100, 1}, .granularity = 256}) == Sizes{100, 0});
}

TEST_CASE("fewer items than GPUs are still covered exactly") {
  CHECK(sizesOf(2, {.weights = {1, 1, 1, 1}}) == Sizes{1, 1, 0, 0});
  CHECK(sizesOf(0, {.weights = {1, 1}}) == Sizes{0, 0});
}

TEST_CASE("weight 0 gets nothing, not even the leftovers") {
  CHECK(sizesOf(7, {.weights = {0, 1, 0, 1, -0.0}}) == Sizes{0, 4, 0, 3, 0});
  CHECK(sizesOf(7, {.weights = {1, 0}, .granularity = 4}) == Sizes{7, 0});
}

TEST_CASE("shares are exact up to INT64_MAX and at any scale of weight") {
  CHECK(sizesOf(200'000, {.weights = {16896, 16896}}) == Sizes{100'000, 100'000});
  CHECK(sizesOf(most, {.weights = {1}}) == Sizes{most});
  CHECK(sizesOf(most, {.weights = {1, 1}}) == Sizes{most / 2 + 1, most / 2});
  CHECK(sizesOf(most, {.weights = {3, 4}}) == Sizes{most / 7 * 3, most / 7 * 4});
  CHECK(sizesOf((Index{7} << 60) + 7, {.weights = {1, 0x1p-60}}) == Sizes{Index{7} << 60, 7});
  CHECK(sizesOf(most, {.weights = {1, 1}, .granularity = most}) == Sizes{most, 0});
  CHECK(sizesOf(9, {.weights = {0x1p1023, 0x1p1023, 0x1p1023}}) == Sizes{3, 3, 3});
  CHECK(sizesOf(9, {.weights = {0x1p-1074, 0x1p-1073}}) == Sizes{3, 6});
  CHECK(sizesOf(9, {.weights = {1e300, 1e-300, 1e300}}) == Sizes{5, 0, 4});
}

TEST_CASE("each share is within one granule of its ideal") {
  // The reference is exact: the weights are integers below 2^53, handed over times a power of two.
  __extension__ using Wide = __int128;
  std::mt19937_64 random(1);
  const auto below = [&](int bits) {
    return static_cast<Index>(random() >> (64 - bits) >> (random() % bits));
  };
  for (int trial = 0; trial < 30'000; ++trial) {
    const Index n = trial % 16 == 0 ? most - below(8) : below(63);
    SplitOptions options{.granularity =
                             trial % 2 == 0 ? 1 : std::max<Index>(1, below(trial % 3 == 0 ? 63 : 9))};
    Sizes integers(1 + random() % (trial % 100 == 0 ? 300 : 9));
    for (Index& integer : integers) integer = below(trial % 5 == 0 ? 3 : 53);
    integers[random() % integers.size()] |= 1;
    const int scale = static_cast<int>(random() % 2000) - 1050;
    for (const Index integer : integers)
      options.weights.push_back(std::ldexp(static_cast<double>(integer), scale));

    const Wide total = std::reduce(integers.begin(), integers.end());
    const Sizes sizes = sizesOf(n, options);
    bool near = true;
    for (std::size_t i = 0; i < sizes.size(); ++i) {
      const Wide error = sizes[i] * total - Wide{n} * integers[i];
      near = near && std::max(error, -error) < options.granularity * total;
    }
    CAPTURE(n, options.granularity, integers, sizes);
    REQUIRE(near);
  }
}

TEST_CASE("bad counts, granularities and weights are named") {
  CHECK_REJECTED("-1 items", divide(-1, {.weights = {1}}));
  CHECK_REJECTED("granularity is 0", divide(1, {.weights = {1}, .granularity = 0}));
  CHECK_REJECTED("no weights", divide(1, {}));
  CHECK_REJECTED("weight 1 is -2", divide(1, {.weights = {1, -2}}));
  CHECK_REJECTED("weight 0 is nan", divide(1, {.weights = {std::nan("")}}));
  CHECK_REJECTED("weight 1 is inf", divide(1, {.weights = {1, infinity}}));
  CHECK_REJECTED("all 2 weights are 0", divide(1, {.weights = {0, 0}}));
}

TEST_CASE("with costs or binding capacities no split finishes sooner") {
  std::mt19937 random(2);
  int checked = 0;
  for (int trial = 0; trial < 6000; ++trial) {
    const auto n = static_cast<Index>(1 + random() % 12);
    SplitOptions options{.weights = std::vector<double>(1 + random() % 4),
                         .granularity = static_cast<Index>(1 + random() % 3)};
    for (double& weight : options.weights) weight = static_cast<double>(random() % 8);
    options.weights[random() % options.weights.size()] += 1;
    const Sizes free = sizesOf(n, options);
    std::vector<double> costs(trial % 3 == 0 ? 0 : n);
    for (double& cost : costs) cost = static_cast<double>(random() % 4 == 0 ? random() % 50 : random() % 3);
    if (!costs.empty()) costs[random() % n] += 1;
    options.costs = costs;
    bool binds = false;
    for (std::size_t i = 0; trial % 3 != 1 && i < free.size(); ++i) {
      binds = options.capacities.emplace_back(random() % (n + 2)) < free[i] || binds;
    }
    CAPTURE(n, options.weights, options.granularity, costs, options.capacities);

    const double best = bestFinish(n, options);
    if (best == infinity) {
      CHECK_THROWS_AS(divide(n, options), Error);
    } else if (costs.empty() && !binds) {
      REQUIRE(sizesOf(n, options) == free);
    } else {
      REQUIRE(finishOf(n, options) <= best * (1 + 1e-12));
      ++checked;
    }
  }
  CHECK(checked > 3000);
}

TEST_CASE("no split of equal items within capacities finishes sooner, at any size") {
  std::mt19937_64 random(5);
  int checked = 0;
  for (int trial = 0; trial < 4000; ++trial) {
    const Index n = trial % 16 == 0 ? most : static_cast<Index>(random() >> (1 + random() % 60));
    SplitOptions options{
        .weights = randomWeights(random, 2 + random() % (trial % 10 == 0 ? 300 : 8)),
        .granularity =
            trial % 3 == 0 ? 1 : 1 + static_cast<Index>(random() >> (2 + random() % 62)) % (n / 4 + 1)};
    const Sizes free = sizesOf(n, options);
    bool binds = false;
    for (const Index size : free) {
      const auto any = static_cast<Index>(random() % (static_cast<std::uint64_t>(n) + 1));
      binds = options.capacities.emplace_back(
                  std::array{size, any, any / std::ssize(free), most}[random() % 4]) < size ||
              binds;
    }
    if (!binds || !canFinishBy(1e300, n, options)) continue;
    CAPTURE(n, options.weights, options.granularity, options.capacities);
    REQUIRE_FALSE(canFinishBy(finishOf(n, options) * (1 - 1e-14), n, options));
    ++checked;
  }
  CHECK(checked > 1000);
}

TEST_CASE("no split finishes sooner, for long and short shares of skewed costs") {
  std::mt19937_64 random(6);
  for (int trial = 0; trial < 600; ++trial) {
    std::vector<double> costs(1 + random() % 6000);
    const Index n = std::ssize(costs);
    for (Index i = 0; i < n; ++i) {
      const auto any = static_cast<double>(random() % 100);
      costs[i] =
          std::array{any, i < n / 50 ? any : 0, i > n - n / 50 ? any : 0, static_cast<double>(i)}[trial % 4];
    }
    costs[random() % n] += trial % 5 == 0 ? 1e9 : 1;  // NOLINT(clang-analyzer-core.DivideZero): n > 0
    SplitOptions options{randomWeights(random, 1 + random() % (trial % 3 == 0 ? 300 : 4)),
                         std::array{1, 1, 3, 50}[random() % 4], costs};
    for (std::size_t i = 0; trial % 7 == 0 && i < options.weights.size(); ++i)
      options.capacities.push_back(
          static_cast<Index>(random() % (4 * costs.size() / options.weights.size() + 2)));
    if (!canFinishBy(1e300, n, options)) continue;
    CAPTURE(trial);
    REQUIRE_FALSE(canFinishBy(finishOf(n, options) * (1 - 1e-12), n, options));
  }
}

TEST_CASE("slack is distributed, not left to the last GPU") {
  std::vector<double> costs(31, 1.0);
  costs[0] = 100;
  CHECK(sizesOf(31, {.weights = {1, 1, 1, 1}, .costs = costs}) == Sizes{1, 10, 10, 10});
}

TEST_CASE("costs that are all 0 split as equal ones, and huge ones do not overflow") {
  CHECK(sizesOf(10, {.weights = {1, 1, 1, 1}, .costs = std::vector(10, 0.0)}) == Sizes{3, 3, 2, 2});
  CHECK(sizesOf(10, {.weights = {1, 1, 1, 1}, .runningCosts = std::vector(11, 5)}) == Sizes{3, 3, 2, 2});
  CHECK(sizesOf(9, {.weights = {2, 1}, .costs = std::vector(9, 1e308)}) == Sizes{6, 3});
  CHECK(sizesOf(9, {.weights = {2, 1}, .costs = std::vector(9, 5e-324)}) == Sizes{6, 3});
}

TEST_CASE("a capacity moves the rest to the others, at any size") {
  CHECK(sizesOf(100, {.weights = {8, 1, 1}, .capacities = {20, 100, 100}}) == Sizes{20, 40, 40});
  CHECK(sizesOf(most, {.weights = {1, 1}, .capacities = {5, most}}) == Sizes{5, most - 5});
}

TEST_CASE("a running total splits as its differences do, in any integer type and from any start") {
  std::mt19937 random(3);
  for (int trial = 0; trial < 200; ++trial) {
    std::vector<double> costs(1 + random() % 500);
    std::vector<int> narrow{static_cast<int>(random() % 1000)};
    std::vector<std::uint64_t> wide{std::uint64_t{1} << 63};
    for (double& cost : costs) {
      cost = static_cast<double>(1 + random() % 100);
      narrow.push_back(narrow.back() + static_cast<int>(cost));
      wide.push_back(wide.back() + static_cast<std::uint64_t>(cost));
    }
    const std::vector<double> weights{5, 1, 3, 2};
    const Index granularity = 1 + trial % 7;
    const auto expected = divide(std::ssize(costs), {weights, granularity, costs});
    REQUIRE(divide(std::ssize(costs),
                   {.weights = weights, .granularity = granularity, .runningCosts = narrow}) == expected);
    REQUIRE(divide(std::ssize(costs),
                   {.weights = weights, .granularity = granularity, .runningCosts = wide}) == expected);
  }
}

TEST_CASE("a running total that falls still gives an exact cover") {
  std::mt19937_64 random(4);
  for (int trial = 0; trial < 2000; ++trial) {
    std::vector<Index> totals(2 + random() % 60);
    for (Index& total : totals) total = static_cast<Index>(random()) >> (trial % 60);
    const Index n = std::ssize(totals) - 1;
    const Sizes sizes = sizesOf(
        n, {.weights = {3, 0, 1, 2}, .capacities = {n / 2, n, n / 2, 1 + n / 3}, .runningCosts = totals});
    REQUIRE(std::reduce(sizes.begin(), sizes.end()) == n);
  }
}

TEST_CASE("bad costs and capacities are named") {
  const std::vector<double> two{1, 1};
  CHECK_REJECTED("cost 1 is -1", divide(2, {two, 1, std::vector{1.0, -1.0}}));
  CHECK_REJECTED("cost 0 is nan", divide(2, {two, 1, std::vector{std::nan(""), 1.0}}));
  CHECK_REJECTED("cost 1 is inf", divide(2, {two, 1, std::vector{1.0, infinity}}));
  CHECK_REJECTED("cost 0 is -1", divide(2, {two, 1, std::vector{-1.0, 5.0}}));
  CHECK_REJECTED("2 costs given, but there are 3 items", divide(3, {two, 1, two}));
  CHECK_REJECTED("has 2 entries, but 2 items need 3",
                 divide(2, {.weights = two, .runningCosts = std::vector{0, 1}}));
  CHECK_REJECTED("only one may be",
                 divide(2, {.weights = two, .costs = two, .runningCosts = std::vector{0, 1, 2}}));
  CHECK_REJECTED("1 capacities given, but there are 2", divide(2, {.weights = two, .capacities = {2}}));
  CHECK_REJECTED("capacity 1 is -1", divide(2, {.weights = two, .capacities = {2, -1}}));
  CHECK_REJECTED("add up to 9", divide(10, {.weights = two, .capacities = {4, 5}}));
  CHECK_REJECTED("granularity of 4", divide(10, {.weights = two, .granularity = 4, .capacities = {5, 5}}));
}

TEST_CASE("options keep costs that were temporaries, and borrow the others") {
  const auto costs = [] { return std::vector{9.0, 1.0, 1.0, 1.0, 6.0}; };
  const auto totals = [] { return std::vector{0, 9, 10, 11, 12, 18}; };
  std::vector<SplitOptions> all;
  all.push_back({.weights = {1, 1}, .costs = costs()});
  all.push_back({.weights = {1, 1}, .costs = std::array{9.0, 1.0, 1.0, 1.0, 6.0}});
  all.push_back({.weights = {1, 1}, .costs = {9.0, 1.0, 1.0, 1.0, 6.0}});
  all.push_back({.weights = {1, 1}, .runningCosts = totals()});
  all.emplace_back(SplitOptions{.weights = {1, 1}}).costs = costs();
  const std::vector overwriting(9, std::vector(5, 1.0));
  for (const SplitOptions& options : std::vector(std::move(all))) CHECK(divide(5, options)[0] == Range{0, 1});

  const std::vector kept = costs();
  CHECK(SplitOptions{.costs = kept}.costs.data() == kept.data());
  CHECK(SplitOptions{.costs = std::span(kept)}.costs.data() == kept.data());
  CHECK(SplitOptions{.costs = {kept.data(), 2}}.costs.size() == 2);
}
