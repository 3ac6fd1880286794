#include <dlfcn.h>
#include <cstdlib>
#include <limits>
#include <set>
#include <sstream>

#include "mpi/world.hpp"
#include "support/cuda.hpp"

using namespace gpuctx;
using namespace gpuctx::test;

namespace {

const auto doNothing = [](Device& /*device*/, Range /*range*/) {};

/// The scores of all ranks' devices, each divided by the ranks that have its GPU.
std::vector<double> sharedScores(Score score) {
  struct Seen {
    cudaUUID_t uuid;
    int rank;
    double score;
  };
  std::vector<Seen> mine;
  for (const Device& device : GpuContext::instance().activeDevices())
    mine.push_back({device.properties().uuid, world().rank(), device.score(score)});
  const std::vector<Seen> all = ofAllRanks(mine);
  std::vector<double> scores;
  for (const Seen& one : all) {
    std::set<int> ranks;
    for (const Seen& other : all) {
      if (std::ranges::equal(one.uuid.bytes, other.uuid.bytes)) ranks.insert(other.rank);
    }
    scores.push_back(one.score / static_cast<double>(ranks.size()));
  }
  return scores;
}

}  // namespace

// A simulated GPU's index is a digit of its UUID.
TEST_CASE("each rank is assigned the GPUs that the launch expects", "[binding]") {
  std::istringstream expected(std::getenv("EXPECTED_GPUS") ? std::getenv("EXPECTED_GPUS") : "");
  std::string wanted;
  for (int rank = 0; rank <= world().rank(); ++rank) expected >> wanted;
  std::string assigned;
  for (const Device& device : GpuContext::instance().activeDevices()) assigned += device.uuid()[5];
  std::ranges::sort(assigned);
  CHECK((assigned.empty() ? "none" : assigned) == wanted);
  CHECK(std::cmp_equal(world().deviceCount(), ofAllRanks(GpuContext::instance().activeGPUs()).size()));
}

TEST_CASE("MPI gets device memory only if a node's ranks see each other's GPUs, and is asked only then",
          "[binding]") {
  const auto uuidsOf = [](const DeviceList& devices) {
    std::vector<char> digits;
    for (const Device& device : devices) digits.push_back(device.uuid()[5]);
    return digits;
  };
  const std::vector<char> seen = uuidsOf(GpuContext::instance().devices());
  const bool allSeeAll =
      !world().anyOf(std::ranges::any_of(ofAllRanks(uuidsOf(GpuContext::instance().activeDevices())),
                                         [&](char gpu) { return std::ranges::count(seen, gpu) == 0; }));
  const auto isAware = [](const mpi::ClusterOptions& options, bool answer, int questions) {
    cudaSupport = {answer};
    const bool aware = mpi::Cluster(MPI_COMM_WORLD, options).isCudaAware();
    CHECK(std::exchange(cudaSupport, {}).questions == questions);
    return aware;
  };
  // The launch disables CUDA support in an Open MPI that has it.
  const bool isOn = !dlsym(RTLD_DEFAULT, "opal_cuda_support");
  const int rank = world().rank();
  CHECK(isAware({}, true, allSeeAll ? 1 : 0) == (allSeeAll && isOn));
  CHECK(isAware({.cudaAware = true}, false, 0) == allSeeAll);
  CHECK(isAware({.node = rank}, true, 1) == isOn);
  CHECK(isAware({.node = rank, .cudaAware = true}, false, 0));
  CHECK(!isAware({.node = rank}, rank > 0, 1));
  CHECK(!isAware({.node = rank, .cudaAware = rank > 0 ? std::nullopt : std::optional(false)}, true, 0));
}

TEST_CASE("a global split is the split of one node with all the devices, and takes two collectives",
          "[ranks]") {
  const mpi::Cluster& cluster = world();
  const auto count = static_cast<std::size_t>(cluster.deviceCount());
  std::vector<double> costs(1000);
  std::ranges::iota(costs, 0);
  const std::vector<int> totals(costs.begin(), costs.end());
  std::vector<double> weights(count);
  std::ranges::iota(weights, count > 1 ? 0 : 1);
  std::vector<Index> capacities(count, 1000);
  capacities[0] = count > 1 ? 3 : 1000;
  for (auto [n, options] :
       std::vector<std::pair<Index, SplitOptions>>{{0, {}},
                                                   {1, {}},
                                                   {1'000'003, {}},
                                                   {INT64_MAX, {}},
                                                   {1000, {.granularity = 32}},
                                                   {1000, {.costs = costs}},
                                                   {999, {.granularity = 4, .runningCosts = totals}},
                                                   {1000, {.score = Score::fp64}},
                                                   {1000, {.weights = weights}},
                                                   {1000, {.capacities = capacities}}}) {
    const int before = collectivesSoFar();
    const Split split = cluster.split(n, options);
    CHECK(collectivesSoFar() == before + 2);
    CHECK(split.size() == myDevices());
    if (options.weights.empty()) options.weights = sharedScores(options.score);
    CHECK(rangesOfAllRanks(split) == divide(n, options));
  }
  const std::vector<double> mine(myDevices(), 1.0 + cluster.rank());
  CHECK(rangesOfAllRanks(cluster.split(1000, {.weights = mine})) ==
        divide(1000, {.weights = ofAllRanks(mine)}));
}

TEST_CASE("ranks that are said to be on different nodes still share the score of one GPU", "[ranks]") {
  CHECK(mpi::Cluster(MPI_COMM_WORLD, {.node = world().rank()}).split(100'000) == world().split(100'000));
}

TEST_CASE("ranks that share a GPU share its memory", "[ranks]") {
  constexpr std::size_t mebibyte = 1 << 20;
  const std::vector<double> parts = sharedScores(Score::fp32);
  std::vector<double> mebibytesPerScore;
  for (const Device& device : GpuContext::instance().activeDevices()) {
    const double slices = device.isSlice() ? GpuContext::instance().deviceCount() : 1;
    mebibytesPerScore.push_back(static_cast<double>(device.properties().totalGlobalMem) / mebibyte / slices /
                                device.computePerf());
  }
  const auto room = static_cast<Index>(
      std::inner_product(parts.begin(), parts.end(), ofAllRanks(mebibytesPerScore).begin(), 0.0));
  CHECK(rangesOfAllRanks(world().split(room * 3 / 4, {.bytesPerItem = mebibyte})).back().end == room * 3 / 4);
  CHECK_FAILS(outOfMemory, "bytes free", world().split(room + 1, {.bytesPerItem = mebibyte}));
}

TEST_CASE("a run processes each item once and adds one collective, and a sum is equal on all ranks",
          "[ranks]") {
  const mpi::Cluster& cluster = world();
  for (const Index n : {0, 1, 100'000}) {
    const Split split = cluster.split(n);
    std::atomic<Index> done = 0;
    const int before = collectivesSoFar();
    cluster.run(split, [&](Device&, Range mine) { done += mine.size(); });
    CHECK(collectivesSoFar() == before + 1);
    CHECK(done == split.range().size());
    CHECK(cluster.sum(split, [](Device&, Range mine) {
      return mine.end * mine.end - mine.begin * mine.begin;
    }) == n * n);
  }
  CHECK(cluster.anyOf(cluster.rank() == cluster.size() - 1));
  CHECK(!cluster.anyOf(false));
}

TEST_CASE("a rank with no GPU runs the same program as the others", "[ranks]") {
  GpuContext& gpus = GpuContext::instance();
  gpus.warmUp();
  std::size_t visits = 0;
  gpus.forEachActive([&](Device&) { ++visits; });
  CHECK(visits == myDevices());
  ReplicatedArray<float> array(3);
  const PinnedBuffer<float> values(3);
  std::ranges::fill(values, 2.0F);
  array.broadcast(values);
  array.sumTo(values);
  CHECK(values[2] == 2.0F * static_cast<float>(myDevices()));
  if (myDevices() == 0) CHECK_FAILS(noDevice, "a GPU is needed", gpus.split(1));
}

TEST_CASE("a failure on one rank is an error on all that names it, and the Cluster stays usable", "[ranks]") {
  const mpi::Cluster& cluster = world();
  const int victim = lastWithGpu();
  const Split split = cluster.split(100'000);
  const auto body = [&](Device&, Range) {
    if (cluster.rank() == victim) throw std::domain_error("no convergence");
    return 1;
  };
  CHECK_FAILS(other, "run failed " + onRank(victim) + ": no convergence", cluster.run(split, body));
  CHECK_FAILS(other, "sum failed " + onRank(victim), cluster.sum(split, body));
  mpi::Balancer balancer(cluster, 100'000);
  CHECK_FAILS(other, "run failed " + onRank(victim), balancer.run(body));
  CHECK(!balancer.rebalance());
  bool nested = false;
  try {
    cluster.run(split, body);
  } catch (const Error& error) {
    try {
      std::rethrow_if_nested(error);
    } catch (const std::domain_error&) {
      nested = true;
    }
  }
  CHECK(nested == (cluster.rank() == victim));

  CHECK_FAILS(other, onRank(0), cluster.together([] { throw 1; }));
  const Error error = errorOf([&] {
    cluster.together([&] {
      if (cluster.rank() == victim) throw Error("lost", 700, 0, true);
    });
  });
  CHECK((error.fatal() && error.status() == 700));
  CHECK_REJECTED("from inside a body", cluster.run(split, [&](Device&, Range) { cluster.split(1); }));
  CHECK_REJECTED("during another call", cluster.together([&] { cluster.split(1); }));
  const std::string longMessage(3000, 'x');
  CHECK_REJECTED(longMessage + '.', cluster.together([&] { throw Error(longMessage + '.'); }));
  CHECK_FAILS(hostResources, "bad_alloc", cluster.together([] { throw std::bad_alloc(); }));
  using Limits = std::numeric_limits<double>;
  for (const double bad : {-1.0, Limits::infinity(), Limits::quiet_NaN()}) {
    CHECK_REJECTED(
        onRank(victim) + ": the weight",
        cluster.split(9, {.weights = std::vector(myDevices(), cluster.rank() == victim ? bad : 1.0)}));
  }
  CHECK_REJECTED("99 weights given", cluster.split(9, {.weights = std::vector(99, 1.0)}));
  CHECK_REJECTED("must not be negative", cluster.split(-1));
  CHECK_REJECTED("MPI_COMM_NULL", mpi::Cluster(MPI_COMM_NULL));
  CHECK_REJECTED("the node is -1", mpi::Cluster(MPI_COMM_WORLD, {.node = -1}));
  CHECK_NOTHROW(cluster.run(split, doNothing));
}

TEST_CASE("ranks that disagree all get an error that names one", "[ranks]") {
  const mpi::Cluster& cluster = world();
  if (cluster.size() == 1) SKIP("needs two ranks");
  const int last = cluster.size() - 1;
  const int odd = cluster.rank() == last ? 1 : 0;
  CHECK_REJECTED("n is 101 " + onRank(last) + ", but 100 on rank 0", cluster.split(100 + odd));
  CHECK_REJECTED("n is 101 " + onRank(last), mpi::Balancer(cluster, 100 + odd));
  CHECK_REJECTED("granularity is 2 " + onRank(last), cluster.split(100, {.granularity = 1 + odd}));
  const std::string other = "rank " + std::to_string(last);
  CHECK_REJECTED(other + " has different costs",
                 cluster.split(3, {.costs = std::vector{1.0, 1.0 + odd, 1.0}}));
  CHECK_REJECTED(other + " has different costs",
                 cluster.split(3, {.runningCosts = std::vector{0, 1, 2 + odd, 9}}));
  ReplicatedArray<float> array(10 + odd);
  CHECK_REJECTED("size is 11 " + onRank(last), cluster.sumToAll(array));
  CHECK_REJECTED(other + " is in a different call", odd ? cluster.sumToAll(array) : cluster.together([] {}));
  CHECK_REJECTED(other + " is in a different call",
                 odd ? cluster.together([] {}) : void(cluster.anyOf(true)));
  CHECK_REJECTED(other + " is in a different call", odd ? void(cluster.split(9)) : cluster.together([] {}));
  CHECK_REJECTED(other + " is in a different call",
                 odd ? cluster.together([] {}) : void(mpi::Balancer(cluster, 9)));
  CHECK_REJECTED(other + " is in a different call",
                 odd ? void(cluster.split(9)) : void(mpi::Balancer(cluster, 9)));
  SpreadArray<float> u(cluster.split(100), {.halo = odd});
  CHECK_REJECTED("the halo is 1 " + onRank(last), cluster.scatter(std::vector<float>(u.size()), u));
  CHECK_REJECTED(other + " is in a different call", odd ? cluster.norm(u) : cluster.dot(u, u));
  std::array balancers{mpi::Balancer(cluster, 100), mpi::Balancer(cluster, 100)};
  CHECK_REJECTED("Balancer's number", balancers[odd].run(doNothing));
  if (const int gpuRank = lastWithGpu(); gpuRank > 0) {
    const std::array splits{cluster.split(1000), cluster.split(2000)};
    const Split& stale = splits[cluster.rank() == gpuRank ? 1 : 0];
    CHECK_REJECTED("the items of rank " + std::to_string(gpuRank), cluster.run(stale, doNothing));
    CHECK_REJECTED("the items of rank", cluster.sum(stale, [](Device&, Range) { return 1; }));
    CHECK_REJECTED(
        "rank " + std::to_string(gpuRank) + " gives weights",
        cluster.split(9, {.weights = std::vector(cluster.rank() == gpuRank ? myDevices() : 0, 1.0)}));
  }
}

TEST_CASE("a rank may narrow its GPUs afterwards, but not take another's", "[binding]") {
  GpuContext& gpus = GpuContext::instance();
  const std::vector<int> mine = gpus.activeGPUs();
  if (mine.size() > 1) gpus.setActiveGPUs({mine.back()});
  const Split split = world().split(1000);
  CHECK(split.size() == myDevices());
  CHECK(world().sum(split, [](Device&, Range range) { return range.size(); }) == 1000);
  // Asking for a GPU in exclusive mode would start it.
  const bool widens =
      std::ssize(mine) < gpus.deviceCount() && std::string_view(std::getenv("GPUCTX_SIM_FAULTS")).empty();
  if (widens) gpus.setActiveGPUs("all");
  if (world().anyOf(widens)) CHECK_REJECTED("was not assigned to this rank", world().split(1000));
  if (!mine.empty()) gpus.setActiveGPUs(std::vector(mine.rbegin(), mine.rend()));
  if (world().anyOf(mine.size() > 1)) CHECK_REJECTED("not in this order", world().split(1000));
  if (!mine.empty()) gpus.setActiveGPUs(mine);
}

TEST_CASE("a Cluster leaves the messages of the user's communicator alone, and works on a part of it",
          "[ranks]") {
  int got = -1;
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Irecv(&got, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &request);
  SpreadArray<int> array(world().split(100), {.halo = 1, .periodic = true});
  world().exchangeHalos(array);
  const int rank = world().rank();
  MPI_Send(&rank, 1, MPI_INT, rank, 0, MPI_COMM_WORLD);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  CHECK(got == rank);

  const mpi::Cluster alone(MPI_COMM_SELF);
  if (myDevices() == 0) CHECK_REJECTED("none of the 1 ranks", alone.split(10));
  if (myDevices() > 0) CHECK(alone.split(1000) == GpuContext::instance().split(1000));
}
