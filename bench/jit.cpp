#include <gpuctx/jit.hpp>

#include <cstdlib>
#include <filesystem>

#include "support/harness.hpp"
#include "support/kernels.hpp"

using namespace gpuctx;
using namespace gpuctx::bench;

namespace {

constexpr const char* light = R"(
  extern "C" __global__ void nothing() {}
  extern "C" __global__ void light(long n, const float* x, float* y) {
    const long i = blockIdx.x * long(blockDim.x) + threadIdx.x;
    if (i < n) y[i] = 2 * x[i] + 1;
  })";

std::string withOthers(int count) {
  std::string source = light;
  for (int i = 0; i < count; ++i)
    source += fmt::format("__global__ void k{0}(double* x) {{ *x = sin(*x) * pow(x[1], {0}.5); }}\n", i);
  return source;
}

/// Times everything from source text to a kernel that is ready on the device.
void timeLoads(Bench& bench, Device& device, const std::string& what, const std::string& source) {
  std::vector<jit::Kernel> kernels;  // kept, so that unloading is not timed
  const auto load = [&](const jit::CompileOptions& options) {
    kernels.emplace_back(jit::Module::fromSource(source, options).kernel("light")).function(device);
  };
  const auto times = timeInTurns(3, {[&] { load({}); }, [&] { load({.cacheBytes = 0}); }});
  bench.add({"cached load, " + what, "ms", times[0] * 1e3, "compiling", times[1] * 1e3});
}

/// The host's time for a launch, in batches too short to fill the GPU's queue.
void timeLaunches(Bench& bench, Device& device, const std::string& what, const Action& ours,
                  const Action& native) {
  constexpr int batch = 200;
  std::array<Sample, 2> times;
  for (int repeat = 0; repeat < 201; ++repeat) {
    for (const int which : {0, 1}) {
      device.synchronize();
      times[which].values.push_back(1e6 / batch * secondsOf([&] {
                                      for (int i = 0; i < batch; ++i) (which == 0 ? ours : native)();
                                    }));
    }
  }
  bench.add({"launch, " + what, "us", times[0], "<<<...>>>", times[1],
             fmt::format("{:+.2f} us", times[0].median() - times[1].median())});
}

void measure(Bench& bench) {
  Device& device = bench.devices({}).fastest();
  const DeviceGuard guard(device);
  std::string cache = std::filesystem::temp_directory_path() / "gpuctx-XXXXXX";
  setenv("XDG_CACHE_HOME", mkdtemp(cache.data()), 1);
  timeLoads(bench, device, "2 tiny kernels", light);
  timeLoads(bench, device, "with 20 more", withOthers(20));
  timeLoads(bench, device, "with cuda/std/complex", std::string("#include <cuda/std/complex>\n") + light);

  const auto module = jit::Module::fromSource(light);
  const jit::Kernel nothing = module.kernel("nothing");
  const jit::Kernel kernel = module.kernel("light");
  constexpr Index n = 1000;
  const DeviceBuffer x(device, std::vector(n, 3.0F));
  const DeviceBuffer<float> y(device, n);
  kernel(device, n, n, x.data(), y.data());
  verify(y.toVector() == std::vector(n, 7.0F), "the kernel's output");
  float* const from = x.data();
  float* const to = y.data();
  const auto native = [&] { launchLight(n, from, to, device.stream()); };
  timeLaunches(
      bench, device, "no arguments", [&] { nothing(device, LaunchSize{1, 1}); },
      [&] { launchNothing(device.stream()); });
  timeLaunches(bench, device, "n items, 3 arguments", [&] { kernel(device, n, n, from, to); }, native);
  timeLaunches(
      bench, device, "by name each time", [&] { module.kernel("light")(device, n, n, from, to); }, native);
  std::filesystem::remove_all(cache);
}

}  // namespace

int main(int argc, char** argv) {
  return Bench::main(argc, argv, "What do a cached load and the launch of a run-time kernel cost?", measure);
}
