#include "support/data.hpp"

using namespace gpuctx;
using namespace gpuctx::test;

namespace {

/// Checks each device's items and halos against `padded`, the whole array including its outer halos.
void checkParts(const SpreadArray<double>& array, const std::vector<double>& padded) {
  const auto [perItem, halo, periodic] = array.options();
  for (const auto [id, range] : array.split()) {
    if (range.empty()) continue;
    const double* part = array.part(GpuContext::instance().device(id), range);
    const Index count = (range.size() + 2 * halo) * perItem;
    REQUIRE(read(part - halo * perItem, count) ==
            read(&padded[(range.begin - array.split().range().begin) * perItem], count));
  }
}

/// Adds the outer halos, which either wrap around or are filled with `edge`.
std::vector<double> withHalos(const std::vector<double>& values, const SpreadOptions& options, double edge) {
  const Index size = std::ssize(values);
  std::vector<double> padded;
  for (Index i = -options.halo * options.perItem; i < size + options.halo * options.perItem; ++i)
    padded.push_back(options.periodic || (i >= 0 && i < size) ? values[(i % size + size) % size] : edge);
  return padded;
}

}  // namespace

TEST_CASE("items and halos are correct on any split, and after any move", "[any][peers]") {
  GpuContext& gpus = allGpus();
  std::minstd_rand random(7);
  for (Index round = 0; round < 12; ++round) {
    const Range items{round % 3 * 5, round % 3 * 5 + 1 + static_cast<Index>(random() % (round < 4 ? 4 : 40))};
    const SpreadOptions options{1 + round % 3, static_cast<Index>(random() % 7), round % 2 == 0};
    const Index haloSize = options.halo * options.perItem;
    SpreadArray<double> array(randomSplit(items, random), options);
    INFO(array.split() << ", halo " << options.halo);
    REQUIRE(array.toVector() == std::vector(items.size() * options.perItem, 0.0));
    auto values = randomValues<double>(array.size(), round + 1);
    array.scatter(values);
    checkParts(array, withHalos(values, options, 0));

    // A boundary condition, which must reach every copy of the outer halos and survive the moves.
    const std::vector edge(haloSize, 9.0);
    for (const Index item : {items.begin, items.end - 1}) {
      double* first = array.part(gpus.device(array.split().owner(item)), {item, item + 1});
      if (item == items.begin) copyBytes(first - haloSize, edge.data(), haloSize * sizeof(double));
      if (item == items.end - 1) copyBytes(first + options.perItem, edge.data(), haloSize * sizeof(double));
    }
    for (int step = 0; step < 3; ++step) {
      gpus.enqueue(array.split(), [&](Device& device, Range mine) {
        if (round == 5) delay(device.stream());
        scale(device, array.part(device, mine), mine.size() * options.perItem, 2);
      });
      for (double& value : values) value *= 2;
      step == 0 ? array.exchangeHalos() : array.moveTo(randomSplit(items, random));
      checkParts(array, withHalos(values, options, 9));
    }
    REQUIRE(array.toVector() == values);
  }
  CHECK(currentContext() == nullptr);
}

TEST_CASE("a halo is read before its owner writes again, and the host does not wait", "[any][peers]") {
  GpuContext& gpus = allGpus();
  SpreadArray<double> array(oneEach(gpus), {.halo = 1, .periodic = true});
  array.scatter(std::vector(array.size(), 1.0));
  const auto twice = [&](Device& device, Range mine) { scale(device, array.part(device, mine), 1, 2); };
  const auto step = [&] {
    gpus.enqueue(array.split(), twice);
    delay(gpus.device(0).stream());
    array.exchangeHalos();
    gpus.enqueue(array.split(), twice);
  };
  gpus.warmUp();
  array.exchangeHalos();  // the first use of a peer link tests it
  if (simulated()) CHECK(countDuring("wait", step) == 0);
  if (!simulated()) step();
  CHECK(read(array.part(gpus.device(0), {0, 1}) - 1, 3) == std::vector{2.0, 4.0, 2.0});
}

TEST_CASE("a scatter or a broadcast waits for whichever device is writing the values", "[any][peers]") {
  GpuContext& gpus = allGpus();
  Device& last = lastDevice();
  for (const Index n : {100, 1'000'000}) {
    const PinnedBuffer<double> pinned(n);
    const DeviceBuffer<double> onDevice(last, n);
    SpreadArray<double> spread(gpus.split(n));
    ReplicatedArray<double> copies(n);
    for (const std::span values : {std::span<double>(pinned), onDevice.span()}) {
      copyBytes(values.data(), std::vector(n, 1.0).data(), values.size_bytes());
      delay(last.stream());
      scale(last, values.data(), n, 2);
      spread.scatter(values);
      scale(last, values.data(), n, 2);
      copies.broadcast(values);
      CHECK((spread.toVector() == std::vector(n, 2.0)));
      CHECK((read(copies.on(gpus.device(0)), n) == std::vector(n, 4.0)));
    }
  }
}

TEST_CASE("using an array with a different split is an error", "[any]") {
  GpuContext& gpus = allGpus();
  Device& device = gpus.device(0);
  SpreadArray<float> array(Split{{0, {0, 10}}});
  CHECK(array.part(device, {4, 6}) == array.part(device, {0, 10}) + 4);
  CHECK_REJECTED("GPU 0 asked for items [5, 11) of an array, but owns [0, 10)", array.part(device, {5, 11}));
  if (gpus.deviceCount() > 1) CHECK_REJECTED("owns none", array.part(gpus.device(1), {0, 1}));
  CHECK_REJECTED("cannot move to a split of [0, 11)", array.moveTo(gpus.split(11)));
  CHECK_REJECTED("given 9 elements, but needs 10", array.scatter(std::vector<float>(9, 1)));
  CHECK_REJECTED("inside a body", gpus.run(array.split(), [&](Device&, Range) { array.exchangeHalos(); }));
  CHECK_FAILS(noDevice, "GPU 99", array.moveTo(Split{{99, {0, 10}}}));
  CHECK(array.toVector() == std::vector<float>(10));

  CHECK_REJECTED("perItem is 0", SpreadArray<float>(gpus.split(1), {.perItem = 0}));
  CHECK_REJECTED("negative", SpreadArray<float>(gpus.split(1), {.halo = -1}));
  CHECK_REJECTED("more bytes", SpreadArray<float>(gpus.split(Index{1} << 40), {.perItem = Index{1} << 40}));
  CHECK_REJECTED("more bytes", SpreadArray<char>(gpus.split(1), {.halo = Index{1} << 62}));

  SpreadArray<float> none(gpus.split(0), {.halo = 2, .periodic = true});
  none.scatter({});
  none.moveTo(gpus.split(0));
  CHECK(none.toVector().empty());
}

TEST_CASE("one call rebalances, and moves several arrays", "[any][peers]") {
  GpuContext& gpus = allGpus(2);
  std::vector weights(gpus.deviceCount(), 1.0);
  weights[0] = 10;
  Balancer balancer(5000, {.weights = weights});
  SpreadArray<double> u(balancer.split(), {.perItem = 2, .halo = 1});
  SpreadArray<int> marks(gpus.split(5000));
  SpreadArray<int> other(gpus.split(4999));
  const auto values = randomValues<double>(u.size());
  u.scatter(values);
  marks.scatter(randomValues<int>(5000));
  CHECK_REJECTED("cannot move", rebalance(balancer, u, other));
  CHECK(rebalance(balancer, u, marks));
  for (int step = 0; step < 4; ++step) {
    balancer.run(
        [&](Device& device, Range mine) { scale(device, u.part(device, mine), 2 * mine.size(), -1); });
    rebalance(balancer, u, marks);
    CHECK((u.split() == balancer.split() && marks.split() == balancer.split()));
  }
  CHECK(u.toVector() == values);
  CHECK(marks.toVector() == randomValues<int>(5000));
}

TEST_CASE("a move copies only the items that change owner, and a failed move loses no data", "[simulated]") {
  if (passesAlone({"--gpus", "3"})) return;
  const Split before{{0, {0, 100}}, {1, {100, 200}}, {2, {200, 300}}};
  const Split after{{0, {0, 107}}, {1, {107, 200}}, {2, {200, 300}}};
  Device& last = lastDevice();
  SpreadArray<int> array(before);
  const auto values = randomValues<int>(300);
  array.scatter(values);
  array.moveTo(after);
  array.moveTo(before);  // this also tests the peer links
  const int* unmoved = array.part(last, {200, 300});
  CHECK(countDuring("bytes-to-peers", [&] { array.moveTo(after); }) == 7 * sizeof(int));
  CHECK(array.part(last, {200, 300}) == unmoved);

  setFaults("fail:1:cudaMallocFromPoolAsync");
  CHECK_FAILS(other, "allocating", array.moveTo(before));
  CHECK(array.split() == after);
  CHECK(array.toVector() == values);
}

TEST_CASE("if the old and new parts do not both fit, a move goes through the host or changes nothing",
          "[simulated]") {
  if (passesAlone({"--gpus", "2"})) return;
  GpuContext& gpus = allGpus();
  const auto cutAt = [](Index item) { return Split{{0, {0, item}}, {1, {item, 30}}}; };
  constexpr Index perItem = mebi;  // so that the parts are larger than the steps in which a pool grows
  for (const bool periodic : {false, true}) {
    trimPool(gpus.device(0));
    SpreadArray<int> array(cutAt(10), {.perItem = perItem, .halo = 1, .periodic = periodic});
    const auto values = randomValues<int>(array.size());
    array.scatter(values);
    const auto outerHalo = [&] { return array.part(gpus.device(0), {0, 1}) - 1; };
    const int boundary = periodic ? values.back() : 77;
    copyBytes(outerHalo(), &boundary, sizeof boundary);
    array.exchangeHalos();
    trimPool(gpus.device(0));
    const auto filler = leaveFree(gpus.device(0), 40 * mebi);

    array.moveTo(cutAt(12));
    const int* before = outerHalo();
    CHECK_FAILS(outOfMemory, "out of memory", array.moveTo(cutAt(24)));
    CHECK(array.split() == cutAt(12));
    CHECK(outerHalo() == before);

    setFaults("fail:1:cudaMallocFromPoolAsync");
    CHECK_FAILS(other, "allocating", array.moveTo(cutAt(11)));
    setFaults("");
    CHECK((array.toVector() == values));
    CHECK_REJECTED("left its items in host memory", outerHalo());
    array.moveTo(cutAt(12));
    CHECK((array.toVector() == values));
    CHECK(read(outerHalo(), 1)[0] == boundary);
    CHECK(read(array.part(gpus.device(1), {12, 13}) - 1, 1)[0] == values[12 * perItem - 1]);
  }
}
