#include <utility>

#include "split/run_policies.hpp"
#include "support/errors.hpp"

using namespace gpuctx;
using namespace gpuctx::test;
using detail::ChunkScheduler;

namespace {

constexpr Index itemCount = 100'000;

bool coversInOrder(const LoopResult& result, Index n) {
  Index next = 0;
  for (const Range chunk : result.chunks) {
    if (chunk.begin != std::exchange(next, chunk.end) || chunk.empty()) return false;
  }
  return next == n;
}

}  // namespace

TEST_CASE("every item is assigned once, in whole granules, in chunks no larger than asked") {
  std::mt19937 random(5);
  const auto all = shapes();
  for (int trial = 0; trial < 1500; ++trial) {
    const auto n = static_cast<Index>(1 + random() % (trial % 2 == 0 ? 20 : 3000));
    const auto granularity = static_cast<Index>(1 + random() % 9);
    const Index maxChunk = granularity + static_cast<Index>(random() % 400);
    const std::size_t count = 1 + random() % (trial % 20 == 0 ? 64 : 5);
    MadeUpNode node(unequalSpeeds(count, 50), all[trial % 2 == 0 ? 0 : random() % all.size()], n);
    node.noise = 0.5;
    const LoopResult result = runLoop(
        ChunkScheduler(n, granularity, maxChunk, unequalSpeeds(count, 1 + trial % 3), trial % 5 == 0), node);
    CAPTURE(trial);
    REQUIRE(coversInOrder(result, n));
    REQUIRE(std::ranges::all_of(result.chunks,
                                [&](Range r) { return r.begin % granularity == 0 && r.size() <= maxChunk; }));
  }
}

TEST_CASE("devices finish together on unknown costs") {
  for (const Shape& shape : shapes()) {
    for (const auto& speeds : {std::vector<double>{1},
                               {64, 32, 16, 8},
                               {8, 8, 8, 96},
                               {1, 50},
                               unequalSpeeds(16, 10),
                               unequalSpeeds(64, 50)}) {
      if (speeds.size() == 64 && shape.name == "narrow spikes") continue;  // one is twice the slowest's share
      for (const bool speedsKnown : {true, false}) {
        MadeUpNode node(speeds, shape, itemCount);
        node.noise = 0.02;
        const std::vector<double> guess = speedsKnown ? speeds : std::vector(speeds.size(), 1.0);
        // Which device gets a spike is random, so this is the median of several runs.
        std::vector<double> efficiencies(5);
        for (double& efficiency : efficiencies)
          efficiency =
              node.ideal() / runLoop(ChunkScheduler(itemCount, 1, itemCount, guess, false), node).seconds;
        std::ranges::sort(efficiencies);
        CAPTURE(shape.name, speeds.size(), speedsKnown, efficiencies);
        CHECK(efficiencies[2] > (speeds.size() <= 4 ? 0.95 : speedsKnown ? 0.93 : 0.85));
      }
    }
  }
}

TEST_CASE("there are fewer chunks if each ends with a long tail") {
  for (const int shape : {0, 1, 2}) {
    MadeUpNode node({64, 32, 16, 8}, shapes()[shape], itemCount);
    const std::size_t usual =
        runLoop(ChunkScheduler(itemCount, 1, itemCount, node.speeds, false), node).chunks.size();
    node.itemSpeed = 0.5;  // a block of threads on half an SM: 240 us
    const LoopResult result = runLoop(ChunkScheduler(itemCount, 1, itemCount, node.speeds, false), node);
    CAPTURE(shape);
    CHECK(result.chunks.size() < usual / 2);
    CHECK(node.ideal() / result.seconds > 0.945);
  }
}

TEST_CASE("a device that halves its speed midway does not delay the end") {
  for (const std::size_t count : {2, 4, 16, 64}) {
    MadeUpNode node(unequalSpeeds(count, 8), shapes()[0], itemCount);
    double& fastest = *std::ranges::max_element(node.speeds);
    const double total = std::reduce(node.speeds.begin(), node.speeds.end());
    const double ideal = 0.05 + 0.05 * total / (total - fastest / 2);
    const LoopResult result =
        runLoop(ChunkScheduler(itemCount, 1, itemCount, node.speeds, false), node, [&](double now) {
          if (now > 0.05) fastest = 4;
        });
    CAPTURE(count);
    CHECK(ideal / result.seconds > 0.97);
  }
}

TEST_CASE("a slow device is given none of a few large items") {
  MadeUpNode node({1, 50}, shapes()[0], 20);
  CHECK(runLoop(ChunkScheduler(20, 1, 20, node.speeds, false), node).items == std::vector<Index>{0, 20});
}

TEST_CASE("as many items as equal devices go one to each") {
  MadeUpNode node({1, 1, 1, 1}, shapes()[0], 4);
  CHECK(runLoop(ChunkScheduler(4, 1, 4, node.speeds, false), node).items == std::vector<Index>{1, 1, 1, 1});
}

TEST_CASE("a single device gets one chunk, unless the loop is interactive") {
  MadeUpNode node({1}, shapes()[0], itemCount, 10.0);
  CHECK(runLoop(ChunkScheduler(itemCount, 1, itemCount, node.speeds, false), node).chunks.size() == 1);
  const LoopResult interactive = runLoop(ChunkScheduler(itemCount, 1, itemCount, node.speeds, true), node);
  CHECK(std::ranges::all_of(interactive.chunks,
                            [&](Range chunk) { return node.exactSeconds(0, chunk) < 0.1; }));
  CHECK(node.ideal() / interactive.seconds > 0.99);
}

TEST_CASE("an interactive loop over long items has few of them in a chunk") {
  MadeUpNode node({1, 1}, shapes()[0], 5000, 250.0);
  const LoopResult result = runLoop(ChunkScheduler(5000, 1, 5000, node.speeds, true), node);
  CHECK(std::ranges::all_of(result.chunks, [](Range chunk) { return chunk.size() <= 10; }));
}

TEST_CASE("useless timings and the largest count still give a cover in few chunks") {
  const Index n = std::numeric_limits<Index>::max();
  for (const double seconds : {0.0, -1.0, std::nan(""), std::numeric_limits<double>::infinity(), 1e-3}) {
    ChunkScheduler scheduler(n, 1, n, std::vector{2.0, 1.0}, false);
    LoopResult result;
    for (std::size_t turn = 0; turn < 1000 && !scheduler.exhausted(); ++turn) {
      const Range chunk = scheduler.next(turn % 2);
      if (chunk.empty()) continue;
      result.chunks.push_back(chunk);
      scheduler.finished(turn % 2, seconds);
    }
    CHECK(coversInOrder(result, n));
  }
}

TEST_CASE("a largest chunk below the granularity is rejected") {
  CHECK_REJECTED("maxChunk is 3, but must be at least the granularity, 4",
                 ChunkScheduler(9, 4, 3, std::vector{1.0}, false));
}
