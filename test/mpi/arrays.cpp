#include <cfenv>
#include <complex>
#include <limits>
#include <random>

#include "mpi/world.hpp"
#include "support/cuda.hpp"

using namespace gpuctx;
using namespace gpuctx::test;

namespace {

/// The last size needs several staging windows.
constexpr std::array<Index, 3> sizes{0, 5, 1'700'003};

template <class T>
std::vector<T> counting(Index count, Index first, double times = 1) {
  std::vector<T> values(count);
  for (Index i = 0; i < count; ++i)
    values[i] = static_cast<T>(static_cast<double>((first + i) % 1009) * times);
  return values;
}

/// Does not wait, so a call that fails to wait for the main streams reads too early.
template <class T>
void queueWrite(Device& device, T* target, const std::vector<T>& values) {
  const DeviceBuffer<T> source(device, values);
  copyBytesAsync(target, source.data(), source.bytes(), device.stream());
}

template <class T>
bool holds(const T* memory, const std::vector<T>& expected) {
  std::vector<T> found(expected.size());
  copyBytes(found.data(), memory, found.size() * sizeof(T));
  return found == expected;
}

template <class T>
bool allHold(const ReplicatedArray<T>& array, const std::vector<T>& expected) {
  return std::ranges::all_of(array.devices(),
                             [&](Device& device) { return holds(array.on(device), expected); });
}

/// Item i has the elements 2 i and 2 i + 1. A halo that does not wrap has them too, as boundary values.
std::vector<Index> itemsOf(Range items, Index n, bool periodic) {
  std::vector<Index> values;
  for (Index item = items.begin; item < items.end; ++item) {
    const Index real = periodic ? (item % n + n) % n : item;
    values.insert(values.end(), {2 * real, 2 * real + 1});
  }
  return values;
}

bool isWhole(const SpreadArray<Index>& array, Index n) {
  const auto [perItem, halo, periodic] = array.options();
  bool whole = true;
  for (const auto [id, mine] : array.split()) {
    whole =
        whole && (mine.empty() || holds(array.part(GpuContext::instance().device(id), mine) - halo * perItem,
                                        itemsOf({mine.begin - halo, mine.end + halo}, n, periodic)));
  }
  return whole;
}

void fill(SpreadArray<Index>& array, Index n) {
  const auto [perItem, halo, periodic] = array.options();
  for (const auto [id, mine] : array.split()) {
    if (mine.empty()) continue;
    const Range own{mine.begin - (!periodic && mine.begin == 0 ? halo : 0),
                    mine.end + (!periodic && mine.end == n ? halo : 0)};
    Device& device = GpuContext::instance().device(id);
    queueWrite(device, array.part(device, mine) + (own.begin - mine.begin) * perItem,
               itemsOf(own, n, periodic));
  }
}

template <class T>
void checkSums(const mpi::Cluster& cluster, Index size) {
  ReplicatedArray<T> array(size);
  const auto set = [&] {
    for (Device& device : array.devices())
      queueWrite(device, array.on(device), counting<T>(size, 0, 1.0 + cluster.rank()));
  };
  const std::vector<int> terms = ofAllRanks(std::vector(myDevices(), 1 + cluster.rank()));
  const std::vector<T> sum = counting<T>(size, 0, std::reduce(terms.begin(), terms.end()));
  set();
  cluster.sumToAll(array);
  CHECK(allHold(array, sum));
  set();
  const int root = lastWithGpu();
  cluster.sumTo(root, array);
  CHECK(allHold(array, cluster.rank() == root ? sum : counting<T>(size, 0, 1.0 + cluster.rank())));
}

}  // namespace

TEST_CASE("a sum adds every copy on every rank", "[ranks][levels]") {
  const mpi::Cluster cluster = eachKindOfCluster();
  for (const Index size : sizes) checkSums<float>(cluster, size);
  checkSums<double>(cluster, 1000);
  checkSums<std::complex<double>>(cluster, 1001);
}

TEST_CASE("Inf and NaN cross ranks as they cross GPUs, and raise no exception on the host", "[ranks]") {
  const mpi::Cluster cluster = eachKindOfCluster();
  const int last = lastWithGpu();
  if (last == 0) SKIP("needs two ranks with GPUs");
  constexpr float inf = std::numeric_limits<float>::infinity();
  constexpr float nan = std::numeric_limits<float>::quiet_NaN();
  const auto same = [](float a, float b) { return std::isnan(b) ? std::isnan(a) : a == b; };
  const int traps = fegetexcept();
  struct Case {
    float onFirst, onLast, sum, norm;
  };
  for (const auto [onFirst, onLast, sum, norm] :
       {Case{inf, nan, nan, nan}, Case{nan, inf, nan, nan}, Case{inf, -inf, nan, inf},
        Case{1, -inf, -inf, inf}, Case{3e38F, 3e38F, inf, inf}}) {
    CAPTURE(onFirst, onLast);
    const float mine = cluster.rank() == 0 ? onFirst : cluster.rank() == last ? onLast : 0;
    SpreadArray<float> x(cluster.split(1000));
    SpreadArray<float> ones(x.split());
    std::vector<float> values(x.size(), 1);
    cluster.scatter(values, ones);
    std::ranges::fill(values, 0);
    if (!values.empty()) values[0] = mine;
    cluster.scatter(values, x);
    CHECK(same(cluster.dot(x, ones), sum));
    CHECK(same(cluster.norm(x), norm));

    ReplicatedArray<float> array(1);
    for (const bool toAll : {true, false}) {
      for (float term = mine; Device& device : array.devices())
        queueWrite(device, array.on(device), {std::exchange(term, 0)});
      toAll ? cluster.sumToAll(array) : cluster.sumTo(last, array);
      if (cluster.rank() != last) continue;
      float found = 0;
      copyBytes(&found, array.on(*array.devices().begin()), sizeof found);
      CHECK(same(found, sum));
    }
  }
  CHECK(fegetexcept() == traps);
}

TEST_CASE("a broadcast sets every copy on every rank", "[ranks][levels]") {
  const mpi::Cluster cluster = eachKindOfCluster();
  for (const Index size : sizes) {
    ReplicatedArray<int> array(size);
    const int last = cluster.size() - 1;
    cluster.broadcast(last, counting<int>(cluster.rank() == last ? size : 0, 3), array);
    CHECK(allHold(array, counting<int>(size, 3)));
    for (Device& device : array.devices())
      queueWrite(device, array.on(device), counting<int>(size, cluster.rank()));
    const int root = lastWithGpu();
    cluster.broadcast(root, array);
    CHECK(allHold(array, counting<int>(size, root)));
  }
}

TEST_CASE("gathers put the items of all ranks in order", "[ranks][levels]") {
  const mpi::Cluster cluster = eachKindOfCluster();
  for (const Index n : {0, 2, 400'003}) {
    SpreadArray<Index> parts(cluster.split(n), {.perItem = 2, .halo = 1});
    fill(parts, n);
    ReplicatedArray<Index> whole(2 * n);
    cluster.allGather(parts, whole);
    CHECK(allHold(whole, itemsOf({0, n}, n, false)));
    const int root = cluster.size() - 1;
    std::vector<Index> values(cluster.rank() == root ? 2 * n : 0);
    cluster.gather(root, parts, values);
    CHECK(values == itemsOf({0, std::ssize(values) / 2}, n, false));
  }
}

TEST_CASE("halos and moves cross ranks, however thin the shares", "[ranks]") {
  const mpi::Cluster cluster = eachKindOfCluster();
  std::mt19937 random(5);
  for (int trial = 0; trial < 12; ++trial) {
    const Index n = trial == 0 ? 500'000 : 1 + static_cast<Index>(random() % 40);
    const auto anySplit = [&] {
      std::vector<double> weights(cluster.deviceCount());
      for (double& weight : weights) weight = static_cast<double>(random() % 3);
      weights[random() % weights.size()] += 1;
      return cluster.split(n, {.weights = weights});
    };
    SpreadArray<Index> array(anySplit(), {2, static_cast<Index>(random() % 12), trial % 2 == 1});
    CAPTURE(trial, array.split());
    fill(array, n);
    cluster.exchangeHalos(array);
    CHECK(isWhole(array, n));
    const Split next = anySplit();
    cluster.moveTo(array, next);
    CHECK(array.split() == next);
    CHECK(isWhole(array, n));
  }
}

TEST_CASE("wrong arrays and roots are an error on all ranks, and change nothing", "[ranks]") {
  const mpi::Cluster& cluster = world();
  ReplicatedArray<float> array(10);
  array.broadcast(counting<float>(10, 1));
  CHECK_REJECTED("the root is 99", cluster.sumTo(99, array));
  CHECK_REJECTED("on rank 0: 36 bytes given", cluster.broadcast(0, std::vector<float>(9), array));
  SpreadArray<float> parts(cluster.split(11));
  CHECK_REJECTED("on rank 0: the destination has 10 elements, but the ranks have 11",
                 cluster.allGather(parts, array));
  CHECK_REJECTED("on rank 0: the destination has 0", cluster.gather(0, parts, {}));
  CHECK_REJECTED("cannot move to a split of [0, 12)", cluster.moveTo(parts, cluster.split(12)));
  if (lastWithGpu() > 0) {
    SpreadArray<float> local(myDevices() > 0 ? GpuContext::instance().split(10) : Split());
    CHECK_REJECTED("begin at 0, but those of the ranks before it end at 10", cluster.allGather(local, array));
  }
  CHECK(allHold(array, counting<float>(10, 1)));
}

TEST_CASE("a CUDA call that fails on one rank, at any point of a sum or a move, hangs none", "[binding]") {
  const mpi::Cluster& cluster = world();
  const int victim = lastWithGpu();
  ReplicatedArray<float> array(1000);
  const std::array splits{cluster.split(100), cluster.split(100, {.weights = std::vector(myDevices(), 1.0)})};
  SpreadArray<Index> parts(splits[0], {.perItem = 2, .halo = 1});
  fill(parts, 100);
  cluster.exchangeHalos(parts);
  int failures = 0;
  for (int call = 1; call < 150; call += 1 + call / 10) {
    setFaults(cluster.rank() == victim ? "fail-call:" + std::to_string(call) : "");
    bool failed = false;
    try {
      cluster.sumToAll(array);
      cluster.moveTo(parts, splits[call % 2]);
    } catch (const Error& error) {
      CHECK_THAT(error.what(), ContainsSubstring(onRank(victim)));
      failed = true;
    }
    setFaults("");
    failures += failed ? 1 : 0;
    CHECK(cluster.anyOf(failed) == failed);
    if (failed) cluster.exchangeHalos(parts);
    CHECK(isWhole(parts, 100));
  }
  CHECK(failures > 0);
}

TEST_CASE("a call reads its values after the work that writes them, and leaves no work behind", "[binding]") {
  const mpi::Cluster& cluster = world();
  const auto leavesWork = [] {
    const auto waits = [] {
      long count = 0;
      for (const Device& device : GpuContext::instance().activeDevices())
        count += liveCount("wait", device.ordinal());
      return count;
    };
    const long before = waits();
    for (Device& device : GpuContext::instance().activeDevices()) device.synchronize();
    return waits() != before;
  };
  const int root = lastWithGpu();
  ReplicatedArray<float> array(1000);
  std::vector<float> values(1000);
  if (cluster.rank() == root) {
    Device& device = *array.devices().begin();
    const DeviceGuard guard(device);
    queue(device.stream(), [&] { std::ranges::fill(values, 7); });
  }
  cluster.broadcast(root, values, array);
  CHECK(!leavesWork());
  CHECK(allHold(array, std::vector(1000, 7.0F)));

  SpreadArray<Index> parts(cluster.split(100), {.perItem = 2, .halo = 1});
  cluster.exchangeHalos(parts);
  CHECK(!leavesWork());

  for (int call = 1; call < 100; ++call) {
    setFaults(cluster.rank() == root ? "fail-call:" + std::to_string(call) : "");
    bool inCopy = false;
    try {
      cluster.broadcast(root, array);
    } catch (const Error& error) {
      inCopy = std::string_view(error.what()).contains("copying for MPI");
    }
    setFaults("");
    CHECK(!(leavesWork() && inCopy));
  }
}

TEST_CASE("a Balancer learns the speeds of all ranks, and arrays move between ranks to match its split",
          "[ranks]") {
  const mpi::Cluster& cluster = world();
  constexpr Index n = 2000;
  const std::vector<double> weights(cluster.deviceCount(), 1.0);
  mpi::Balancer balancer(cluster, n, {.weights = weights});
  CHECK(balancer.split() == cluster.split(n, {.weights = weights}));
  SpreadArray<Index> array(cluster.split(n, {.granularity = n}), {.perItem = 2, .halo = 2});
  fill(array, n);
  cluster.exchangeHalos(array);
  const Index slowness = 1 + cluster.rank() % 4;
  for (int step = 0; step < 8; ++step) {
    const int before = collectivesSoFar();
    balancer.run([&](Device& device, Range mine) {
      takeTime(device, std::chrono::microseconds(40 * slowness * mine.size()));
    });
    CHECK(collectivesSoFar() == before + 2);
    CHECK(balancer.report().items() == balancer.split().range().size());
    rebalance(balancer, array);
    CHECK(array.split() == balancer.split());
    CHECK(isWhole(array, n));
  }
  std::vector<Index> times;
  for (const Share& share : balancer.split()) times.push_back(slowness * share.range.size());
  const auto [fastest, slowest] = std::ranges::minmax(ofAllRanks(times));
  CHECK(slowest < (simulated() ? fastest * 11 / 10 : fastest * 3 / 2));
  CHECK(cluster.split(n, {.weights = balancer.weights()}) == balancer.split());
}

TEST_CASE("arrays may have more than 2^31 elements", "[huge]") {
  const mpi::Cluster& cluster = world();
  constexpr Index size = (Index{1} << 31) + 1001;
  constexpr Index marked = 3000;
  constexpr Index tail = size - marked;
  ReplicatedArray<float> array(size);
  Device& device = *array.devices().begin();
  queueWrite(device, array.on(device) + tail, counting<float>(marked, 0));
  cluster.sumToAll(array);
  CHECK(holds(array.on(device) + tail, counting<float>(marked, 0, cluster.size())));

  SpreadArray<char> parts(cluster.split(size));
  const Range mine = parts.split().range();
  if (mine.end == size) queueWrite(device, parts.part(device, {tail, size}), counting<char>(marked, 1, 0.1));
  ReplicatedArray<char> whole(size);
  cluster.allGather(parts, whole);
  CHECK(holds(whole.on(device) + tail, counting<char>(marked, 1, 0.1)));
  queueWrite(device, whole.on(device) + tail, counting<char>(marked, cluster.rank(), 0.1));
  cluster.broadcast(0, whole);
  CHECK(holds(whole.on(device) + tail, counting<char>(marked, 0, 0.1)));
}

TEST_CASE("scatter, dot and norm cover all ranks, and an array's own calls throw on a split that spans ranks",
          "[ranks]") {
  const mpi::Cluster& cluster = world();
  constexpr Index n = 100;
  SpreadArray<double> u(cluster.split(n), {.halo = 1, .periodic = true});
  const auto mine = counting<double>(u.size(), u.split().range().begin);
  cluster.scatter(mine, u);
  CHECK(cluster.dot(u, u) == 328'350);
  CHECK(std::abs(cluster.norm(u) - std::sqrt(328'350)) < 1e-10);
  for (const auto [id, items] : u.split()) {
    double before = 0;
    if (items.empty()) continue;
    copyBytes(&before, u.part(GpuContext::instance().device(id), items) - 1, sizeof before);
    CHECK(before == (items.begin + n - 1) % n);
  }
  if (cluster.size() == 1) return;
  CHECK_REJECTED("call the Cluster's exchangeHalos", u.exchangeHalos());
  CHECK_REJECTED("call the Cluster's scatter", u.scatter(mine));
  CHECK_REJECTED("call the Cluster's moveTo", u.moveTo(u.split()));
  CHECK_REJECTED("call the Cluster's dot", dot(u, u));
  SpreadArray<double> byHand(Split(std::vector(u.split().begin(), u.split().end())));
  cluster.moveTo(byHand, u.split());
  CHECK(byHand.split().spansRanks());
  CHECK_REJECTED("call the Cluster's norm", norm(u));
}
