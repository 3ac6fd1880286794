#include "split/run_policies.hpp"
#include "support/errors.hpp"

using namespace gpuctx;
using namespace gpuctx::test;
using detail::BalanceModel;

namespace {

constexpr Index items = 100'000;

/// The last of these steps, with the mean of what they moved.
Step steps(BalanceModel& model, MadeUpNode& node, int count) {
  Step all{};
  for (int i = 0; i < count; ++i) {
    const Step one = step(model, node);
    all = {one.efficiency, all.moved + one.moved / count};
  }
  return all;
}

}  // namespace

TEST_CASE("speeds and costs are learnt in a few runs, and then the split stays") {
  for (const Shape& shape : shapes()) {
    for (const auto& speeds : {std::vector<double>{1}, {64, 32, 16, 8}, {8, 8, 8, 96}, {1, 50}}) {
      for (const bool speedsKnown : {true, false}) {
        MadeUpNode node(speeds, shape, items);
        node.noise = 0.002;
        BalanceModel model(items, {.weights = speedsKnown ? speeds : std::vector(speeds.size(), 1.0)});
        CAPTURE(shape.name, speeds, speedsKnown);
        CHECK(steps(model, node, 6).efficiency > 0.95);
        CHECK(steps(model, node, 9).efficiency > 0.97);
        CHECK(steps(model, node, 30).moved < 0.01);
      }
    }
  }
}

TEST_CASE("up to 64 devices of hidden speeds are balanced under noise") {
  for (const Shape& shape : shapes()) {
    if (shape.name.ends_with("spikes")) continue;  // here one spike outweighs a whole share
    for (const std::size_t count : {16, 64}) {
      MadeUpNode node(unequalSpeeds(count, 50), shape, items);
      node.noise = 0.02;
      BalanceModel model(items, {.weights = std::vector(count, 1.0)});
      CAPTURE(shape.name, count);
      CHECK(steps(model, node, 15).efficiency > 0.93);
      CHECK(steps(model, node, 30).moved < 0.01);
    }
  }
}

TEST_CASE("1024 devices whose hidden speeds differ fourfold are balanced by the tenth run") {
  for (const Shape& shape : {shapes()[0], shapes()[1], shapes()[2]}) {
    MadeUpNode node(unequalSpeeds(1024, 4), shape, 40 * items);
    node.noise = 0.02;
    BalanceModel model(node.n, {.weights = std::vector(1024, 1.0)});
    CAPTURE(shape.name);
    CHECK(steps(model, node, 10).efficiency > 0.9);
  }
}

TEST_CASE("a model that adopts another split continues from it") {
  MadeUpNode node({64, 32, 16, 8}, shapes()[1], items);
  BalanceModel model(items, {.weights = node.speeds});
  steps(model, node, 3);
  const std::vector<Range> other = divide(items, {.weights = {1, 1, 1, 1}});
  model.adopt(other);
  CHECK(!model.rebalance());
  CHECK(model.ranges() == other);
  CHECK(steps(model, node, 6).efficiency > 0.95);
}

TEST_CASE("noise and outliers do not move a balanced split") {
  MadeUpNode node({64, 32, 16, 8}, shapes()[1], items);
  node.noise = 0.03;
  BalanceModel model(items, {.weights = node.speeds});
  steps(model, node, 40);
  double moved = 0;
  for (int run = 1; run <= 300; ++run) {
    node.latencies[run % 4] = run % 25 == 0 ? 0.5 : 10e-6;
    moved += step(model, node).moved;
    node.latencies[run % 4] = 10e-6;
  }
  CHECK(moved < 0.02);
  CHECK(step(model, node).efficiency > 0.97);
}

TEST_CASE("a first run that was slowed by warming up is soon forgotten") {
  MadeUpNode node({64, 32, 16, 8}, shapes()[2], items);
  BalanceModel model(items, {.weights = node.speeds});
  node.latencies = {0.3, 0.01, 0.2, 0.05};
  step(model, node);
  node.latencies.assign(4, 10e-6);
  CHECK(steps(model, node, 6).efficiency > 0.95);
}

TEST_CASE("a narrow peak of cost is found, and no device is excluded for it") {
  for (const double centre : {0.1, 0.3, 0.5, 0.8, 0.975}) {
    const Shape peak{"", [=](double x) { return std::abs(x - centre) < 0.025 ? 1 : 0.002; }};
    MadeUpNode node({64, 32, 16, 8}, peak, items);
    BalanceModel model(items, {.weights = node.speeds});
    CAPTURE(centre);
    CHECK(steps(model, node, 15).efficiency > 0.97);
  }
}

TEST_CASE("a device that halves its speed is followed, and followed back") {
  for (const Shape& shape : shapes()) {
    for (const std::size_t slowed : {0, 2}) {
      MadeUpNode node({64, 32, 16, 8}, shape, items);
      node.noise = 0.005;
      BalanceModel model(items, {.weights = node.speeds});
      steps(model, node, 30);
      CAPTURE(shape.name, slowed);
      node.speeds[slowed] /= 2;
      CHECK(steps(model, node, 8).efficiency > 0.95);
      steps(model, node, 10);
      node.speeds[slowed] *= 2;
      CHECK(steps(model, node, 8).efficiency > 0.95);
    }
  }
}

TEST_CASE("a cost that drifts along the items is followed") {
  const std::vector<double> speeds{64, 32, 16, 8};
  BalanceModel model(20'000, {.weights = speeds});
  double efficiency = 0;
  for (int run = 0; run < 200; ++run) {
    const Shape bump{"",
                     [=](double x) { return 0.3 + std::exp(-std::pow((x - 0.2 - run * 0.003) / 0.15, 2)); }};
    MadeUpNode node(speeds, bump, 20'000);
    efficiency += step(model, node).efficiency / 200;
  }
  CHECK(efficiency > 0.95);
}

TEST_CASE("a device that only slows the job gets nothing, and comes back when it has recovered") {
  MadeUpNode node({4, 4, 4}, shapes()[0], items);
  node.latencies[1] = 0.4;
  BalanceModel model(items, {.weights = node.speeds});
  steps(model, node, 8);
  int given = 0;
  for (int run = 0; run < 200; ++run) {
    given += model.ranges()[1].empty() ? 0 : 1;
    step(model, node);
  }
  CHECK(given >= 1);
  CHECK(given <= 5);
  CHECK(step(model, node).efficiency > 0.65);
  node.latencies[1] = 10e-6;
  CHECK(steps(model, node, 280).efficiency > 0.97);
}

TEST_CASE("zero or non-finite timings change nothing") {
  BalanceModel model(1000, {.weights = {1, 1}});
  const auto before = model.ranges();
  CHECK_FALSE(model.rebalance());
  for (const double bad : {0.0, -1.0, std::nan(""), std::numeric_limits<double>::infinity()}) {
    model.observe(std::vector{bad, 5.0});
    CHECK_FALSE(model.rebalance());
  }
  CHECK(model.ranges() == before);
}

TEST_CASE("weights that were read out give a balanced start") {
  MadeUpNode node({64, 32, 16, 8}, shapes()[3], items);
  BalanceModel learnt(items, {.weights = {1, 1, 1, 1}});
  steps(learnt, node, 15);
  BalanceModel next(items, {.weights = learnt.weights()});
  const Step first = step(next, node);
  CHECK(first.efficiency > 0.98);
  CHECK(first.moved < 0.01);
}

TEST_CASE("every split keeps to granularity, capacities and zero weights, whatever the timings") {
  std::mt19937 random(6);
  for (int trial = 0; trial < 150; ++trial) {
    const auto n = static_cast<Index>(random() % (trial % 2 == 0 ? 12 : 5000));
    std::vector<double> costs(trial % 3 == 0 ? n : 0);
    for (double& cost : costs) cost = static_cast<double>(random() % 3);
    const SplitOptions options{{3, 0, 1, 2}, 1 + trial % 4, costs, {n / 3, n, n, n / 2}};
    BalanceModel model(n, options);
    costs.assign(costs.size(), std::nan(""));  // it has its own copy
    bool valid = true;
    for (int run = 0; run < 40; ++run) {
      std::vector<double> seconds(4);
      for (double& time : seconds)
        time = trial % 5 == 0 ? 1 : std::exp(static_cast<double>(random() % 20) - 15);
      const auto before = model.ranges();
      model.observe(seconds);
      valid = model.rebalance() == (model.ranges() != before) && valid;
      Index next = 0;
      for (std::size_t d = 0; const Range range : model.ranges()) {
        valid = valid && range.begin == next && range.size() >= 0 &&
                range.size() <= options.capacities[d++] &&
                (range.end == n || range.end % options.granularity == 0);
        next = range.end;
      }
      valid = valid && next == n && model.ranges()[1].empty();
    }
    CAPTURE(trial);
    REQUIRE(valid);
  }
}
