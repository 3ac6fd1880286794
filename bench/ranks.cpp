#include <gpuctx/mpi.hpp>

#include <array>
#include <cstdio>

#include "split/balance_model.hpp"
#include "split/run_policies.hpp"
#include "support/harness.hpp"

using namespace gpuctx;
using namespace gpuctx::bench;

namespace {

void timeModels(Bench& bench) {
  for (const test::Shape& shape : {test::shapes()[0], test::shapes()[1], test::shapes()[2]}) {
    test::MadeUpNode node(test::unequalSpeeds(1024, 4), shape, 4'000'000);
    node.noise = 0.02;
    detail::BalanceModel model(node.n, {.weights = std::vector(1024, 1.0)});
    double efficiency = 0;
    double longest = 0;
    for (int run = 0; run < 10; ++run)
      longest = std::max(longest, secondsOf([&] { efficiency = test::step(model, node).efficiency; }));
    bench.add({"1024 made-up ranks, " + shape.name + ", run 10",
               "of ideal",
               {{efficiency}},
               "",
               {},
               fmt::format("the longest rebalance took {:.0f} ms", longest * 1e3)});
  }
}

/// Each sample begins on all ranks at once, and lasts until the slowest is done.
void compare(Bench& bench, const std::string& what, int calls, const Action& ours,
             const std::string& peerName, const Action& peer) {
  const auto repeated = [&](const Action& once) -> Action {
    return [&] {
      for (int i = 0; i < calls; ++i) once();
      MPI_Barrier(MPI_COMM_WORLD);
    };
  };
  const auto times = timeInTurns(calls > 1 ? 15 : 3, {repeated(ours), repeated(peer)});
  bench.add({what, "us", times[0] * (1e6 / calls), peerName, times[1] * (1e6 / calls)});
}

void timeCalls(Bench& bench, const mpi::Cluster& cluster) {
  const auto small = [] {
    double value = 0;
    MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
  };
  const auto body = [](Device&, Range) {};
  const Split split = cluster.split(1'000'000);
  GpuContext& gpus = GpuContext::instance();
  compare(
      bench, "split", 1000, [&] { keep(cluster.split(1'000'000).size()); }, "one small collective", small);
  compare(
      bench, "run, no items", 1000, [&] { cluster.run({}, body); }, "a local run, two small collectives",
      [&] { gpus.run({}, body), small(), small(); });
  compare(
      bench, "run, an empty body", 1000, [&] { cluster.run(split, body); },
      "a local run, two small collectives", [&] { gpus.run(split, body), small(), small(); });
}

/// The peer copies through pinned memory that it has made beforehand.
void timeArrays(Bench& bench, const mpi::Cluster& cluster, int size) {
  Device& device = *GpuContext::instance().activeDevices().begin();
  const DeviceGuard guard(device);
  const std::size_t bytes = size * sizeof(float);
  const int calls = bytes < (1 << 20) ? 50 : 1;
  const PinnedBuffer<float> host(size);
  ReplicatedArray<float> array(size);
  array.broadcast(std::vector(size, 1.0F));
  cluster.sumToAll(array);
  copyBytes(host.data(), array.on(device), bytes);
  verify(std::ranges::count(host, static_cast<float>(cluster.deviceCount())) == size, "a sum");
  array.broadcast(std::vector(size, 0.0F));

  const auto copy = [](void* to, const void* from, std::size_t count) {
    check(cudaMemcpy(to, from, count, cudaMemcpyDefault));
  };
  const std::string peer = "copy, MPI, copy";
  compare(
      bench, "sumToAll, " + bytesText(bytes), calls, [&] { cluster.sumToAll(array); }, peer,
      [&] {
        copy(host.data(), array.on(device), bytes);
        MPI_Allreduce(MPI_IN_PLACE, host.data(), size, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
        copy(array.on(device), host.data(), bytes);
      });
  compare(
      bench, "broadcast, " + bytesText(bytes), calls, [&] { cluster.broadcast(0, array); }, peer,
      [&] {
        if (cluster.rank() == 0) copy(host.data(), array.on(device), bytes);
        MPI_Bcast(host.data(), size, MPI_FLOAT, 0, MPI_COMM_WORLD);
        if (cluster.rank() > 0) copy(array.on(device), host.data(), bytes);
      });

  const int each = size / cluster.size();
  const Range mine{Index{each} * cluster.rank(), Index{each} * (cluster.rank() + 1)};
  SpreadArray<float> parts(Split{{device.id(), mine}}, {.halo = 1024, .periodic = true});
  ReplicatedArray<float> whole(Index{each} * cluster.size());
  float* part = parts.part(device, mine);
  compare(
      bench, "allGather, " + bytesText(bytes), calls, [&] { cluster.allGather(parts, whole); }, peer,
      [&] {
        copy(&host[mine.begin], part, each * sizeof(float));
        MPI_Allgather(MPI_IN_PLACE, 0, MPI_FLOAT, host.data(), each, MPI_FLOAT, MPI_COMM_WORLD);
        copy(whole.on(device), host.data(), whole.size() * sizeof(float));
      });
  std::vector<float> values(whole.size());
  compare(
      bench, "gather, " + bytesText(bytes), calls, [&] { cluster.gather(0, parts, values); }, "copy, MPI",
      [&] {
        copy(host.data(), part, each * sizeof(float));
        MPI_Gather(host.data(), each, MPI_FLOAT, values.data(), each, MPI_FLOAT, 0, MPI_COMM_WORLD);
      });
  if (calls == 1) return;
  compare(
      bench, "exchangeHalos, 4 KiB each", calls, [&] { cluster.exchangeHalos(parts); }, peer,
      [&] {
        for (const int away : {1, cluster.size() - 1}) {
          copy(host.data(), away == 1 ? part + each - 1024 : part, 4096);
          MPI_Sendrecv(host.data(), 1024, MPI_FLOAT, (cluster.rank() + away) % cluster.size(), 0, &host[1024],
                       1024, MPI_FLOAT, (cluster.rank() + cluster.size() - away) % cluster.size(), 0,
                       MPI_COMM_WORLD, MPI_STATUS_IGNORE);
          copy(away == 1 ? part - 1024 : part + each, &host[1024], 4096);
        }
      });
}

}  // namespace

int main(int argc, char** argv) {
  int provided = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
  const mpi::Cluster cluster(MPI_COMM_WORLD);
  // One rank reports.
  std::array<std::string, 2> quiet{argv[0], "--json=/dev/null"};
  std::array words{quiet[0].data(), quiet[1].data()};
  const bool first = cluster.rank() == 0;
  if (!first && !std::freopen("/dev/null", "w", stdout)) MPI_Abort(MPI_COMM_WORLD, 1);
  const int status = Bench::main(first ? argc : 2, first ? argv : words.data(),
                                 "What does gpuctx add to MPI?", [&](Bench& bench) {
                                   setenv("GPUCTX_SLICES", "", 0);
                                   bench.devices({});
                                   fmt::print("{} ranks\n", cluster.size());
                                   timeCalls(bench, cluster);
                                   for (const int size : {1 << 14, 3'000'017, 1 << 26})
                                     timeArrays(bench, cluster, size);
                                   if (first) timeModels(bench);
                                 });
  status == 0 ? MPI_Finalize() : MPI_Abort(MPI_COMM_WORLD, status);
  return status;
}
