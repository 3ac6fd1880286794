#include <sched.h>
#include <ctime>
#include <thread>

#include "support/graph.hpp"
#include "support/kernels.hpp"

using namespace gpuctx;
using namespace gpuctx::bench;
using namespace std::chrono_literals;

namespace {

/// Microseconds per call for gpuctx and its peer, which alternate. The pause before each batch lets the
/// other's threads stop spinning.
std::array<Sample, 2> compare(const std::array<Action, 2>& ways, int turns, int callsPerTurn) {
  std::array<Sample, 2> samples;
  for (int turn = 0; turn < turns; ++turn) {
    for (std::size_t way = 0; way < ways.size(); ++way) {
      std::this_thread::sleep_for(20ms);
      for (int i = 0; i < callsPerTurn / 10; ++i) ways[way]();
      const double seconds = secondsOf([&] {
        for (int i = 0; i < callsPerTurn; ++i) ways[way]();
      });
      samples[way].values.push_back(1e6 * seconds / callsPerTurn);
    }
  }
  return samples;
}

void measureOn(Bench& bench, GpuContext& gpus, int count) {
  gpus.setActiveGPUs(count);
  const Split split = gpus.split(count, {.weights = std::vector(count, 1.0)});
  std::vector<int> ordinals;
  std::vector<cudaStream_t> streams;
  for (Device& device : gpus.activeDevices()) {
    ordinals.push_back(device.ordinal());
    streams.push_back(device.stream());
  }
  const auto body = [](Device& device, Range) { launchNothing(device.stream()); };
  const Action run = [&] { gpus.run(split, body); };
  const Action openMp = [&] {
#pragma omp parallel for num_threads(count) schedule(static, 1)
    for (int i = 0; i < count; ++i) {
      cudaSetDevice(ordinals[i]);
      launchNothing(streams[i]);
      cudaStreamSynchronize(streams[i]);
    }
  };
  const Action enqueue = [&] {
    gpus.enqueue(split, body);
    gpus.synchronize();
  };
  const Action loop = [&] {
    for (int i = 0; i < count; ++i) {
      if (ordinals.front() != ordinals.back()) cudaSetDevice(ordinals[i]);
      launchNothing(streams[i]);
    }
    for (cudaStream_t stream : streams) cudaStreamSynchronize(stream);
  };

  check(cudaSetDevice(ordinals[0]));
  const auto add = [&](const char* what, const char* peer, const std::array<Sample, 2>& samples) {
    bench.add({fmt::format("{} on {}", what, count), "us", samples[0], peer, samples[1]});
  };
  add("run, back to back,", "an OpenMP thread each", compare({run, openMp}, 9, 500));
  add("run, after a pause of 20 ms,", "an OpenMP thread each", compare({run, openMp}, 15, 1));
  add("enqueue and synchronize", "a plain loop", compare({enqueue, loop}, 9, 500));
  const Graph graph(streams.front(), [&] { gpus.enqueue(split, body); });
  add("enqueue and synchronize", "one graph over all devices",
      compare({enqueue, [&] { graph.launchAndWait(); }}, 9, 500));
  check(cudaGetLastError());
}

/// Binds the process to one CPU, as plain `mpirun` does.
void measureOnOneCpu(Bench& bench, GpuContext& gpus, int count) {
  const int cpu = sched_getcpu();
  cpu_set_t mask{};
  CPU_SET(cpu, &mask);
  gpus.setWorkerCPUs({cpu});
  verify(sched_setaffinity(0, sizeof mask, &mask) == 0, "binding to one CPU");
  const Split split = gpus.split(count, {.weights = std::vector(count, 1.0)});
  const auto body = [](Device& device, Range) { launchDelay(3'000'000, device.stream()); };
  const Action loop = [&] {
    gpus.forEachActive([&](Device& device) { body(device, {}); });
    gpus.forEachActive([](Device& device) { return cudaStreamSynchronize(device.stream()); });
  };
  const auto samples = timeInTurns(31, {[&] { gpus.run(split, body); }, loop});
  bench.add({fmt::format("run of a 3 ms kernel on {}, with one CPU", count), "ms", samples[0] * 1e3,
             "a plain loop", samples[1] * 1e3});
}

double processSeconds() { return static_cast<double>(std::clock()) / CLOCKS_PER_SEC; }

void measure(Bench& bench) {
  GpuContext& gpus = bench.devices(std::vector(8, 16));
  const auto all = static_cast<int>(gpus.activeGPUs().size());
  if (all > 1) {
    Sample spin;
    for (int repeat = 0; repeat < 9; ++repeat) {
      gpus.run(gpus.split(1'000'000), [](Device&, Range) {});
      const double before = processSeconds();
      std::this_thread::sleep_for(20ms);
      spin.values.push_back(1e6 * (processSeconds() - before) / (all - 1));
    }
    bench.add({"CPU time of a worker in the 20 ms after a run", "us", spin});
  }
  for (int count = 1; count < all; count *= 2) measureOn(bench, gpus, count);
  measureOn(bench, gpus, all);
  measureOnOneCpu(bench, gpus, all);
}

}  // namespace

int main(int argc, char** argv) {
  return Bench::main(argc, argv, "What does it cost to run an empty kernel on each device, and wait?",
                     measure);
}
