#include <catch2/catch_template_test_macros.hpp>

#include "support/data.hpp"

using namespace gpuctx;
using namespace gpuctx::test;

namespace {

/// Long enough for three segments.
constexpr Index longBytes = (12 << 20) + 400;

template <class T>
void checkCopies(const ReplicatedArray<T>& array, const std::vector<T>& expected) {
  for (const Device& device : array.devices()) REQUIRE((read(array.on(device), array.size()) == expected));
}

/// Gives each device its own values, and returns their sum in order.
template <class T>
std::vector<T> fillUnequally(ReplicatedArray<T>& array, const std::vector<T>& pool) {
  std::vector<T> sum(array.size());
  for (const Device& device : array.devices()) {
    const T* values = &pool[device.id()];
    copyBytes(array.on(device), values, array.size() * sizeof(T));
    std::ranges::transform(sum, std::span(values, array.size()), sum.begin(), std::plus());
  }
  return sum;
}

}  // namespace

TEMPLATE_TEST_CASE("every sum is bitwise equal to adding the copies in order", "[any][peers]", float, double,
                   std::complex<float>, std::complex<double>) {
  GpuContext& gpus = allGpus();
  std::minstd_rand random(3);
  for (const Index n : {Index{0}, Index{1001}, std::is_same_v<TestType, float> ? longBytes / 4 : 1}) {
    ReplicatedArray<TestType> array(randomSplit({0, 1}, random), n);
    const auto pool = randomValues<TestType>(n + gpus.deviceCount());
    const std::vector<TestType> sum = fillUnequally(array, pool);
    std::vector<TestType> host(n);
    array.sumTo(host);
    CHECK((host == sum));

    Device& target = gpus.device(gpus.deviceCount() / 2);
    array.sumTo(target);
    for (const Device& device : array.devices())
      CHECK((read(array.on(device), n) == (&device == &target ? sum : read(&pool[device.id()], n))));

    fillUnequally(array, pool);
    array.sumToAll();
    checkCopies(array, sum);
  }
}

TEST_CASE("a broadcast or a gather sets every copy, and is stream-ordered", "[any][peers]") {
  GpuContext& gpus = allGpus();
  Device& last = lastDevice();
  std::minstd_rand random(5);
  for (const Index n : {Index{6}, longBytes / 8}) {
    ReplicatedArray<double> array(n);
    checkCopies(array, std::vector(n, 0.0));
    auto values = randomValues<double>(n);
    array.broadcast(values);
    checkCopies(array, values);

    SpreadArray<double> spread(randomSplit({4, 4 + n / 2}, random), {.perItem = 2, .halo = 1});
    spread.scatter(values);
    delay(last.stream());
    scale(last, array.on(last), n, -1);
    array.broadcast(last);
    scale(last, array.on(last), n, -1);
    array.broadcast(last);
    checkCopies(array, values);

    gpus.enqueue(spread.split(), [&](Device& device, Range mine) {
      scale(device, spread.part(device, mine), 2 * mine.size(), 2);
    });
    array.allGather(spread);
    for (double& value : values) value *= 2;
    checkCopies(array, values);
  }
  CHECK(currentContext() == nullptr);
}

TEST_CASE("an infinity in one part of a complex sum does not affect the other part", "[any]") {
  allGpus();
  const std::complex<float> infinite(std::numeric_limits<float>::infinity(), 0);
  ReplicatedArray<std::complex<float>> array(1);
  array.broadcast(std::vector{infinite});
  array.sumToAll();
  checkCopies(array, {infinite});
}

TEST_CASE("a replicated array rejects wrong sizes and devices", "[any]") {
  GpuContext& gpus = allGpus();
  ReplicatedArray<float> array(Split{{0, {0, 0}}}, 4);
  std::vector<float> five(5, 1);
  CHECK_REJECTED("given 5 elements, but needs 4", array.broadcast(five));
  CHECK_REJECTED("given 5 elements, but needs 4", array.sumTo(five));
  CHECK_REJECTED("given 5 elements, but needs 4", array.allGather(SpreadArray<float>(gpus.split(5))));
  CHECK(ReplicatedArray<float>(Split(), 4).devices().empty());
  if (gpus.deviceCount() > 1) CHECK_REJECTED("GPU 1 has no copy", array.sumTo(gpus.device(1)));
  checkCopies(array, std::vector<float>(4));
}

TEST_CASE("a repeated sum does not block the host, and spreads its traffic over the GPUs", "[simulated]") {
  if (passesAlone({"--gpus", "4"})) return;
  allGpus();
  constexpr long bytes = 16 << 20;
  ReplicatedArray<float> array(bytes / 4);
  array.sumToAll();
  const long before = liveCount("bytes-from-peers", 0);
  CHECK(countDuring("wait", [&] { array.sumToAll(); }) == 0);
  CHECK(liveCount("bytes-from-peers", 0) - before == bytes * 3 / 2);
  CHECK(countDuring("bytes-from-host", [&] { array.broadcast(std::vector<float>(bytes / 4)); }) == bytes);
}
