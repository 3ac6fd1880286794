// [launch] tests need GPUs that NVRTC can compile for, real or simulated.

#include <gpuctx/jit.hpp>

#include <numeric>
#include <set>

#include "support/files.hpp"
#include "support/gpus.hpp"

using namespace gpuctx;
using namespace gpuctx::test;

namespace {

constexpr const char* source = R"(
  struct Pair { double a; int b; };
  __constant__ int offset = 5;
  namespace optics { __device__ int calls; }
  __device__ long long item() { return blockIdx.x * (long long)blockDim.x + threadIdx.x; }

  extern "C" __global__ void f(long long n, long long first, long long* x) { if (item() < n) x[item()] = first + item(); }
  namespace optics {
  __global__ void __launch_bounds__(64) mixed(double* out, float a, bool b, short c, Pair p) {
    *out = a + b + c + p.a + p.b + blockDim.x;
  }
  }
  namespace { __global__ void hidden() {} }
  __global__ void twice(int*) {}
  __global__ void twice(unsigned char*, int) {}
  template <class T, int N> __global__ void scale(long long n, T* x) { if (item() < n) x[item()] *= N; }
  template <class T> __global__ void shift(T* x) { *x += offset; atomicAdd(&optics::calls, 1); }
  __global__ void reverse(int n, int* x) {
    extern __shared__ int held[];
    for (int i = threadIdx.x; i < n; i += blockDim.x) held[i] = x[i];
    __syncthreads();
    for (int i = threadIdx.x; i < n; i += blockDim.x) x[i] = held[n - 1 - i];
  }
  __global__ void recordSm(int* sms) {
    for (const long long start = clock64(); clock64() - start < 100000;) {}
    asm("mov.u32 %0, %%smid;" : "=r"(sms[blockIdx.x]));
  }
)";

struct Pair {
  double a;
  int b;
};

jit::Module load() {
  return jit::Module::fromSource(source, {.instantiate = {"shift<int>"}, .cacheBytes = 0});
}

}  // namespace

TEST_CASE("each architecture is compiled once, and looking up a kernel starts no GPU", "[simulated]") {
  if (passesAlone({"--gpus", "h100,a100,h100,t4,future"})) return;
  GpuContext& gpus = allGpus();
  const jit::Module module = load();
  const jit::Kernel kernel = module.kernel("f");
  module.kernel("optics::mixed");
  module.kernel("shift< int >");
  for (int ordinal = 0; ordinal < 5; ++ordinal) CHECK(!hasContext(ordinal));
  CHECK(module.builds().compiled == 4);
  for (int round = 0; round < 2; ++round) {
    CHECK(gpus.sum(oneEach(gpus), [&](Device& device, Range) {
      return std::min(kernel.maxBlockSize(device), module.kernel("scale<float, 2>").maxBlockSize(device));
    }) == 5 * 1024);
    gpus.shutdown();
  }
  CHECK(module.builds().compiled == 8);
  CHECK(kernel.function(gpus.device(0)) != kernel.function(gpus.device(2)));
  CHECK(currentContext() == nullptr);
}

TEST_CASE("kernels are found by their names in the source", "[simulated]") {
  if (passesAlone({"--gpus", "1"})) return;
  const jit::Module module = load();
  for (const char* name :
       {"f", "optics::mixed", "::optics :: mixed", "hidden", "twice(int*)", "twice(unsigned char *, int)"})
    CHECK(module.kernel(name).function(lastDevice()));
  CHECK_REJECTED("no kernel named 'mixed'; it has: f; ", module.kernel("mixed"));
  CHECK_REJECTED("; optics::mixed(double*, float, bool, short, Pair)", module.kernel("mixed"));
  CHECK_REJECTED("ask for one of: twice(int*); twice(unsigned char*, int)", module.kernel("twice"));
  CHECK_REJECTED("\"absent\" is undefined", module.kernel("absent<int>"));
  CHECK_REJECTED("no variable named 'calls'; it has: offset; optics::calls",
                 module.variable(lastDevice(), "calls"));
}

TEST_CASE("a template may use the module's variables, unless it is first requested after they are in use",
          "[simulated]") {
  if (passesAlone({"--gpus", "1"})) return;
  const auto module = jit::Module::fromSource(
      source + std::string("__global__ void count() { ++optics::calls; }"), {.cacheBytes = 0});
  Device& device = lastDevice();
  module.kernel("f").function(device);
  const jit::Kernel first = module.kernel("shift<int>");
  const jit::Kernel second = module.kernel("shift<float>");
  const DeviceBuffer x(device, std::vector{0});
  const DeviceBuffer y(device, std::vector{0.0F});
  first(device, LaunchSize{1, 1}, x.data());
  second(device, LaunchSize{1, 1}, y.data());
  module.kernel("count")(device, LaunchSize{1, 1});
  int calls = 0;
  copyBytes(&calls, module.variable(device, "optics::calls").data(), sizeof calls);
  CHECK(calls == 3);
  CHECK(module.kernel("scale<float, 2>").function(device));
  CHECK_REJECTED("CUDA cannot add code to a loaded module", module.kernel("shift<double>"));
}

TEST_CASE("wrong arguments and launch sizes are an error before anything is launched", "[any]") {
  GpuContext& gpus = allGpus();
  gpus.setActiveGPUs(1);
  const jit::Kernel mixed = load().kernel("optics::mixed");
  double* out = nullptr;
  const short c = 1;
  for (Device& device : gpus.activeDevices()) {
    mixed(device, 0, out, 1.0F, true, c, Pair{});
    CHECK_REJECTED("takes 5 arguments, but was given 4", mixed(device, 1, out, 1.0F, true, c));
    CHECK_REJECTED("was given 6", mixed(device, 1, out, 1.0F, true, c, Pair{}, 1));
    CHECK_REJECTED("argument 2 of optics::mixed", mixed(device, 1, out, 1.0, true, c, Pair{}));
    CHECK_REJECTED("is an integer of 4 bytes, but must be a floating",
                   mixed(device, 1, out, 1, true, c, Pair{}));
    CHECK_REJECTED("of 8 bytes, but must be a value of 16", mixed(device, 1, out, 1.0F, true, c, 1.0));
    CHECK_REJECTED("is an integer of 8 bytes, but must be a pointer to double",
                   mixed(device, 1, Index{4}, 1.0F, true, c, Pair{}));
    CHECK_REJECTED("is a pointer to float, but",
                   mixed(device, 1, static_cast<float*>(nullptr), 1.0F, true, c, Pair{}));
    mixed(device, 0, NULL, 1.0F, true, c, Pair{});
    mixed(device, 0, CUdeviceptr{0}, 1.0F, true, c, Pair{});
    mixed(device, 0, static_cast<void*>(out), 1.0F, true, c, Pair{});
    CHECK_REJECTED("-1 items", mixed(device, -1, out, 1.0F, true, c, Pair{}));
    CHECK_REJECTED("2048 threads", mixed(device, {.threads = {32, 64}}, out, 1.0F, true, c, Pair{}));
    CHECK_REJECTED("shared memory", mixed(device, {.sharedBytes = 1 << 30}, out, 1.0F, true, c, Pair{}));
  }
}

TEST_CASE("kernels and templates run on every device inside a body", "[launch]") {
  GpuContext& gpus = allGpus();
  const Folder folder;
  for (const int compilations : {2, 0}) {
    const auto module = jit::Module::fromFile(folder.write("k.cu", source));
    SpreadArray<long long> x(gpus.split(1'000'003));
    gpus.run(x.split(), [&](Device& device, Range mine) {
      module.kernel("f")(device, mine.size(), mine.size(), mine.begin, x.part(device, mine));
      module.kernel("scale<long long, 3>")(device, device.launchSize(mine.size(), 96), mine.size(),
                                           x.part(device, mine));
    });
    std::vector<long long> expected(x.size());
    for (long long i = 0; i < x.size(); ++i) expected[i] = 3 * i;
    CHECK(x.toVector() == expected);
    if (gpus.device(0).ordinal() == lastDevice().ordinal()) CHECK(module.builds().compiled == compilations);
  }
}

TEST_CASE("a launch respects the kernel's launch bounds, the device's SMs, and the given stream",
          "[launch]") {
  Device& device = lastDevice();
  const jit::Module module = load();
  const DeviceBuffer<double> out(device, 1);
  module.kernel("optics::mixed")(device, 1, out.data(), 0.5F, true, short{-3}, Pair{0.25, 100});
  CHECK(out.toVector()[0] == 98.75 + 64);
  CHECK_REJECTED("0 x 1 x 1 blocks", module.kernel("hidden")(device, {.blocks = 0}));

  const DeviceBuffer<int> sms(device, 8192);
  module.kernel("recordSm")(device, LaunchSize{8192, 256}, sms.data());
  const std::vector<int> used = sms.toVector();
  CHECK(std::ssize(std::set(used.begin(), used.end())) == device.properties().multiProcessorCount);

  std::vector<int> values(15'000);
  std::ranges::iota(values, 0);
  const DeviceBuffer x(device, values);
  Lease lease = device.lease();
  module.kernel("reverse")(device, {.threads = 128, .sharedBytes = x.bytes(), .stream = lease.stream()},
                           15'000, x.data());
  lease.synchronize();
  std::ranges::reverse(values);
  CHECK(x.toVector() == values);
  CHECK(currentContext() == nullptr);
}

TEST_CASE("each device has its own variables, which are reinitialized after a shutdown", "[launch]") {
  GpuContext& gpus = allGpus();
  const jit::Module module = load();
  const jit::Kernel shift = module.kernel("shift<long>");
  for (const bool set : {true, false}) {
    for (Device& device : gpus.devices()) {
      const int offset = set ? 100 + device.id() : 5;
      if (set) copyBytes(module.variable(device, "offset").data(), &offset, sizeof offset);
      const DeviceBuffer x(device, std::vector{1L});
      shift(device, LaunchSize{1, 1}, x.data());
      CHECK(x.toVector()[0] == 1 + offset);
      int calls = 0;
      const auto variable = module.variable(device, "optics::calls");
      copyBytes(&calls, variable.data(), variable.size());
      CHECK(calls == 1);
    }
    gpus.shutdown();
  }
}

TEST_CASE("a kernel's first launch may be captured in a graph", "[launch]") {
  Device& device = lastDevice();
  const DeviceGuard guard(device);
  const jit::Module module = load();
  const DeviceBuffer x(device, std::vector{1});
  device.synchronize();
  check(cudaStreamBeginCapture(device.stream(), cudaStreamCaptureModeGlobal));
  module.kernel("shift<int>")(device, LaunchSize{1, 1}, x.data());
  cudaGraph_t graph = nullptr;
  check(cudaStreamEndCapture(device.stream(), &graph));
  cudaGraphExec_t replay = nullptr;
  check(cudaGraphInstantiate(&replay, graph));
  for (int i = 0; i < 2; ++i) check(cudaGraphLaunch(replay, device.stream()));
  CHECK(x.toVector()[0] == 1 + 2 * 5);
  check(cudaGraphExecDestroy(replay));
  check(cudaGraphDestroy(graph));
}
