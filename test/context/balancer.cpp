#include "support/gpus.hpp"

using namespace gpuctx;
using namespace gpuctx::test;

TEST_CASE("a balancer runs its split, which only rebalance changes", "[any]") {
  GpuContext& gpus = allGpus();
  Balancer balancer(10'000, {.granularity = 8});
  const Split first = gpus.split(10'000, {.granularity = 8});
  CHECK_FALSE(balancer.rebalance());
  gpus.setActiveGPUs(1);
  for (int run = 0; run < 6; ++run) {
    const Split split = balancer.split();
    std::atomic<Index> done = 0;
    balancer.run([&](Device& device, Range range) {
      done += range == split.rangeOf(device.id()) ? range.size() : -1;
    });
    CHECK(done == 10'000);
    CHECK(balancer.report().items() == 10'000);
    CHECK(balancer.split() == split);
    CHECK((run > 0 || split == first));
    const bool moved = balancer.rebalance();
    CHECK(moved == (balancer.split() != split));
  }
  gpus.setActiveGPUs("all");
  CHECK(Balancer(10'000, {.weights = balancer.weights(), .granularity = 8}).split() == balancer.split());
}

TEST_CASE("a balancer ignores a run that throws", "[any]") {
  allGpus();
  Balancer balancer(1000);
  CHECK_THROWS_AS(balancer.run([](Device&, Range) { throw std::domain_error("on purpose"); }),
                  std::domain_error);
  CHECK_FALSE(balancer.rebalance());
  CHECK_REJECTED("inside a body", balancer.run([&](Device&, Range) { balancer.rebalance(); }));
}

TEST_CASE("a balancer moves items away from a device that takes longer", "[any]") {
  GpuContext& gpus = allGpus(2);
  if (simulated()) SKIP("the simulator does not model time");
  gpus.setActiveGPUs(2);
  Balancer balancer(1000, {.weights = {1, 1}});
  for (int run = 0; run < 6; ++run) {
    balancer.run([](Device& device, Range range) {
      std::this_thread::sleep_for(std::chrono::microseconds(range.size() * (device.id() == 0 ? 20 : 80)));
    });
    balancer.rebalance();
  }
  CHECK(balancer.split()[0].range.size() > 2 * balancer.split()[1].range.size());
}
