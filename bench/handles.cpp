#include <cublas_v2.h>
#include <fstream>
#include <latch>
#include <nlohmann/json.hpp>
#include <thread>

#include "support/harness.hpp"

using namespace gpuctx;
using namespace gpuctx::bench;

namespace {

constexpr long calls = 2'000'000;

/// The slowest thread's time per call, with all threads calling at once.
Sample fromThreads(int count, const auto& call) {
  std::vector<Sample> samples(count);
  std::latch start(count);
  {
    std::vector<std::jthread> threads(count);
    for (int i = 0; i < count; ++i) {
      threads[i] = std::jthread([&, i] {
        start.arrive_and_wait();
        samples[i] = timeEach(calls, call);
      });
    }
  }
  return std::ranges::max(samples, {}, &Sample::median);
}

void measure(Bench& bench) {
  Device& device = bench.devices({}).fastest();
  nlohmann::json pytorch = nlohmann::json::object();
  if (!bench.option("--pytorch").empty())
    pytorch = nlohmann::json::parse(std::ifstream(bench.option("--pytorch")));
  const auto row = [&](const std::string& key, const std::string& what, const Sample& ours) {
    const bool known = pytorch.contains(key);
    bench.add({what, "ns", ours * 1e9, known ? "PyTorch, one thread" : "",
               known ? Sample{pytorch[key]} : Sample{}});
  };
  const auto handle = [&](const std::string& name, const auto& call) {
    row(name, name + "()", timeEach(calls, call));
    row(name, name + "(), 16 threads", fromThreads(16, call));
  };
  handle("cublas", [&] { keep(device.cublas()); });
  handle("cusparse", [&] { keep(device.cusparse()); });
  handle("stream", [&] { keep(device.stream()); });

  device.makeCurrent();
  const Sample guard = timeEach(calls / 10, [&] { const auto current = device.activate(); });
  row("guard", "activate and restore, already current", guard);
  const Sample byHand = timeEach(calls / 10, [&] {
    int previous = 0;
    cudaGetDevice(&previous);
    cudaSetDevice(device.ordinal());
    cudaSetDevice(previous);
  });
  bench.add({"activate and restore, already current", "ns", guard * 1e9,
             "cudaGetDevice, and cudaSetDevice twice", byHand * 1e9});
  const PerDevice<int> objects;
  bench.add({"PerDevice lookup", "ns", timeEach(calls / 10, [&] { keep(objects[device]); }) * 1e9});
  bench.add(
      {"take and return a lease", "ns", timeEach(calls / 100, [&] { keep(device.lease().cublas()); }) * 1e9});

  cudaStream_t bound = nullptr;
  check(cublasGetStream(device.cublas(), &bound));
  verify(bound == device.stream(), "the handle's stream");
}

}  // namespace

int main(int argc, char** argv) {
  return Bench::main(argc, argv, "What does it cost to ask for a handle, or to make a device current?",
                     measure, {{"--pytorch", "A file with the output of bench/support/time-pytorch"}});
}
