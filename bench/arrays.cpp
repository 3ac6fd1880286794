#include <cublas_v2.h>

#include "support/graph.hpp"

using namespace gpuctx;
using namespace gpuctx::bench;

namespace {

void plainCopy(void* to, const void* from, Index floats) {
  check(cudaMemcpy(to, from, floats * sizeof(float), cudaMemcpyDefault));
}

void measureAt(Bench& bench, GpuContext& gpus, Index side) {
  const Index n = side * side;
  const auto compare = [&](const char* what, const Action& ours, const Action& peer,
                           const char* peerName = "a loop of cudaMemcpy") {
    const auto waited = [&](const Action& action) { return [&] { action(), gpus.synchronize(); }; };
    const auto samples = timeInTurns(n > 1 << 20 ? 5 : 101, {waited(peer), waited(ours)});
    bench.add({fmt::format("{}, {}", what, bytesText(n * sizeof(float))), "us", samples[1] * 1e6, peerName,
               samples[0] * 1e6});
  };
  const auto values = randomValues<float>(n);
  std::vector<float> back(n);
  const Split split = gpus.split(side, {.weights = std::vector(gpus.activeGPUs().size(), 1.0)});
  SpreadArray<float> spread(split, {.perItem = side, .halo = 1, .periodic = true});
  gpus.synchronize();
  const auto row = [&](Index y) { return spread.part(gpus.device(spread.split().owner(y)), {y, y + 1}); };
  const Action halos = [&] {
    for (const auto [id, rows] : split) {
      plainCopy(row(rows.begin) - side, row((rows.begin + side - 1) % side), side);
      plainCopy(row(rows.end - 1) + side, row(rows.end % side), side);
    }
  };
  const Action scatter = [&] {
    for (const auto [id, rows] : split)
      plainCopy(row(rows.begin), &values[rows.begin * side], rows.size() * side);
    halos();
  };
  const Action gather = [&] {
    for (const auto [id, rows] : split)
      plainCopy(&back[rows.begin * side], row(rows.begin), rows.size() * side);
  };
  compare("scatter", [&] { spread.scatter(values); }, scatter);
  compare("exchange halos", [&] { spread.exchangeHalos(); }, halos);
  // This peer uses the main streams, as it must where the default stream does not order the neighbours' work.
  const std::size_t count = split.size();
  std::vector<cudaEvent_t> events(count);
  for (std::size_t i = 0; i < count; ++i) {
    const DeviceGuard guard(gpus.device(split[i].device));
    check(cudaEventCreateWithFlags(&events[i], cudaEventDisableTiming));
  }
  const auto stream = [&](std::size_t i) { return gpus.device(split[i].device).stream(); };
  const auto waitForNeighbours = [&] {
    for (std::size_t i = 0; i < count; ++i) check(cudaEventRecord(events[i], stream(i)));
    for (std::size_t i = 0; i < count; ++i) {
      for (const std::size_t other : {i + count - 1, i + 1})
        check(cudaStreamWaitEvent(stream(i), events[other % count]));
    }
  };
  compare(
      "exchange halos", [&] { spread.exchangeHalos(); },
      [&] {
        waitForNeighbours();
        for (std::size_t i = 0; i < count; ++i) {
          const auto [first, end] = split[i].range;
          for (const auto& [to, from] :
               {std::pair{row(first) - side, first + side - 1}, {row(end - 1) + side, end}})
            check(cudaMemcpyAsync(to, row(from % side), side * sizeof(float), cudaMemcpyDefault, stream(i)));
        }
        waitForNeighbours();
      },
      "copies and events");
  for (cudaEvent_t event : events) check(cudaEventDestroy(event));
  compare("gather", [&] { spread.gather(back); }, gather);
  verify(back == values, "a gather");
  const Split other = gpus.split(side, {.score = Score::bandwidth});
  compare(
      "move there and back", [&] { spread.moveTo(other), spread.moveTo(split); },
      [&] { gather(), scatter(), gather(), scatter(); });
  verify(spread.toVector() == values, "a move");

  ReplicatedArray<float> copies(n);
  gpus.synchronize();  // the peers write to other devices' copies
  Device& first = gpus.device(split[0].device);
  const DeviceBuffer<float> term(first, n);
  compare(
      "broadcast", [&] { copies.broadcast(values); },
      [&] {
        for (const Device& device : copies.devices()) plainCopy(copies.on(device), values.data(), n);
      });
  compare(
      "sum to one", [&] { copies.sumTo(first); },
      [&] {
        const float one = 1;
        for (const Device& device : copies.devices()) {
          if (&device == &first) continue;
          check(cudaMemcpyAsync(term.data(), copies.on(device), term.bytes(), cudaMemcpyDefault,
                                first.stream()));
          check(cublasSaxpy_64(first.cublas(), n, &one, term.data(), 1, copies.on(first), 1));
        }
      });
  copies.broadcast(std::vector(n, 1.0F));
  copies.sumTo(back);
  verify(std::ranges::count(back, copies.devices().size()) == n, "a sum");
}

/// Compares with the fastest ways known: copies from and to pinned memory, which only the link limits; halo
/// copies in a graph; and sums that read the other devices' memory in place.
void measureAgainstFastest(Bench& bench, GpuContext& gpus, Index side) {
  const Index n = side * side;
  const auto compare = [&](const char* what, const Action& ours, const char* peerName, const Action& peer) {
    const auto samples = timeInTurns(9, {peer, [&] { ours(), gpus.synchronize(); }});
    bench.add({fmt::format("{}, {}", what, bytesText(n * sizeof(float))), "us", samples[1] * 1e6, peerName,
               samples[0] * 1e6});
  };
  const auto copy = [](Device& device, float* to, const float* from, Index floats) {
    check(cudaMemcpyAsync(to, from, floats * sizeof(float), cudaMemcpyDefault, device.stream()));
  };
  const auto values = randomValues<float>(n);
  std::vector<float> back(n);
  const PinnedBuffer<float> pinned(n);
  std::ranges::copy(values, pinned.begin());
  const Split split = gpus.split(side, {.weights = std::vector(gpus.activeGPUs().size(), 1.0)});
  Device& first = gpus.device(split[0].device);
  const auto onEachDevice = [&](const auto& body) -> Action {
    return [&, body] { gpus.enqueue(split, body), gpus.synchronize(); };
  };

  SpreadArray<float> spread(split, {.perItem = side, .halo = 1, .periodic = true});
  compare(
      "scatter", [&] { spread.scatter(values); }, "copies from pinned memory",
      onEachDevice([&](Device& device, Range rows) {
        copy(device, spread.part(device, rows), &pinned[rows.begin * side], rows.size() * side);
      }));
  compare(
      "gather", [&] { spread.gather(back); }, "copies to pinned memory",
      onEachDevice([&](Device& device, Range rows) {
        copy(device, &pinned[rows.begin * side], spread.part(device, rows), rows.size() * side);
      }));
  verify(back == values && std::ranges::equal(pinned, values), "a gather");
  const auto row = [&](Index y) { return spread.part(gpus.device(split.owner(y)), {y, y + 1}); };
  const Graph halos(first.stream(), [&] {
    gpus.enqueue(split, [&](Device& device, Range rows) {
      copy(device, row(rows.begin) - side, row((rows.begin + side - 1) % side), side);
      copy(device, row(rows.end - 1) + side, row(rows.end % side), side);
    });
  });
  compare(
      "exchange halos", [&] { spread.exchangeHalos(); }, "copies in one graph",
      [&] { halos.launchAndWait(); });

  ReplicatedArray<float> copies(n);
  gpus.synchronize();  // the peers write to other devices' copies
  compare(
      "broadcast", [&] { copies.broadcast(values); }, "one copy from pinned memory, then between devices",
      [&] {
        copy(first, copies.on(first), pinned.data(), n);
        for (const Device& device : copies.devices()) {
          if (&device != &first) copy(first, copies.on(device), copies.on(first), n);
        }
        check(cudaStreamSynchronize(first.stream()));
      });
  compare(
      "sum to one", [&] { copies.sumTo(first); }, "cublasSaxpy on the other devices' memory",
      [&] {
        const float one = 1;
        for (const Device& device : copies.devices()) {
          if (&device != &first)
            check(cublasSaxpy_64(first.cublas(), n, &one, copies.on(device), 1, copies.on(first), 1));
        }
        check(cudaStreamSynchronize(first.stream()));
      });
}

void measure(Bench& bench) {
  GpuContext& gpus = bench.devices({64, 32, 16, 8});
  gpus.device(gpus.activeGPUs().front()).makeCurrent();
  for (Device& from : gpus.activeDevices()) {
    for (Device& to : gpus.activeDevices()) {
      if (!from.openPeer(to).direct())
        throw Error("the hand-written copies need peer access between all GPUs");
    }
  }
  for (const Index side : {128, 8192}) measureAt(bench, gpus, side);
  measureAgainstFastest(bench, gpus, 8192);
}

}  // namespace

int main(int argc, char** argv) {
  return Bench::main(argc, argv, "What do spread and replicated arrays cost, beside loops written by hand?",
                     measure);
}
