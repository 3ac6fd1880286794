#include <cublas_v2.h>
#include <cudaTypedefs.h>
#include <cusparse.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/harness.hpp"

using namespace gpuctx;
using namespace gpuctx::bench;

namespace {

struct Cost {
  double seconds;
  double mebibytes;
};

/// The device memory in use on all GPUs that have a context.
double mebibytesInUse(int count) {
  void* address = nullptr;
  check(cudaGetDriverEntryPointByVersion("cuDevicePrimaryCtxGetState", &address, 7000, cudaEnableDefault,
                                         nullptr));
  double used = 0;
  for (int ordinal = 0; ordinal < count; ++ordinal) {
    unsigned flags = 0;
    int active = 0;
    check(reinterpret_cast<PFN_cuDevicePrimaryCtxGetState_v7000>(address)(ordinal, &flags, &active));
    if (active == 0) continue;
    std::size_t free = 0;
    std::size_t total = 0;
    check(cudaSetDevice(ordinal));
    check(cudaMemGetInfo(&free, &total));
    used += static_cast<double>(total - free) / (1 << 20);
  }
  return used;
}

/// Times `start` in a new process. It excludes loading the driver, which every program must do.
Cost costOf(const std::function<void(int)>& start) {
  auto* cost = static_cast<Cost*>(
      mmap(nullptr, sizeof(Cost), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
  std::fflush(nullptr);
  if (fork() == 0) {
    int count = 0;
    if (cudaGetDeviceCount(&count) != cudaSuccess) _exit(1);
    cost->seconds = secondsOf([&] { start(count); });
    cost->mebibytes = mebibytesInUse(count);
    _exit(0);
  }
  int status = 0;
  wait(&status);
  if (status != 0) throw Error("no GPU could be started; `gpuctx info` may say why");
  return *cost;
}

void listAndSplit(int /*count*/) {
  GpuContext& gpus = GpuContext::instance();
  for (const Device& device : gpus.devices()) keep(device.computePerf());
  verify(gpus.split(1'000'000).range().size() == 1'000'000, "the split");
}

void createEverything(int count) {
  for (int ordinal = 0; ordinal < count; ++ordinal) {
    cudaStream_t stream = nullptr;
    cublasHandle_t blas = nullptr;
    cusparseHandle_t sparse = nullptr;
    check(cudaSetDevice(ordinal));
    check(cudaStreamCreate(&stream));
    check(cublasCreate(&blas));
    check(cusparseCreate(&sparse));
  }
}

void measure(Bench& bench) {
  const std::vector<std::function<void(int)>> ways{listAndSplit, createEverything,
                                                   [](int) { GpuContext::instance().warmUp(); }};
  std::vector<Sample> times(ways.size());
  std::vector<Sample> memory(ways.size());
  for (int repeat = 0; repeat < 3; ++repeat) {
    for (std::size_t way = 0; way < ways.size(); ++way) {
      const Cost cost = costOf(ways[way]);
      times[way].values.push_back(1e3 * cost.seconds);
      memory[way].values.push_back(cost.mebibytes);
    }
  }
  bench.devices({});
  const std::string peer = "creating all streams and handles at start";
  bench.add({"list, score and split", "ms", times[0], peer, times[1]});
  bench.add({"device memory in use after that", "MiB", memory[0], peer, memory[1]});
  bench.add({"warmUp()", "ms", times[2], peer, times[1]});
}

}  // namespace

int main(int argc, char** argv) { return Bench::main(argc, argv, "What does it cost to start?", measure); }
