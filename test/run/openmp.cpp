// With OMP_PROC_BIND, OpenMP pins the main thread before any of this runs. The workers must not inherit that.

#include <gpuctx/context.hpp>

#include <sched.h>
#include <atomic>
#include <cstdio>

// <omp.h> belongs to one compiler, and the linter is another.
extern "C" int omp_get_num_places();

namespace {

int cpusOfThisThread() {
  cpu_set_t mask{};
  sched_getaffinity(0, sizeof mask, &mask);
  return CPU_COUNT(&mask);
}

}  // namespace

int main() {
  const int cpus = omp_get_num_places();
  if (cpus < 2 || cpusOfThisThread() > 1) return 77;
  gpuctx::GpuContext& gpus = gpuctx::GpuContext::instance();
  std::atomic<int> ofWorker = 0;
  gpus.run(gpus.split(1000), [&](gpuctx::Device& device, gpuctx::Range /*mine*/) {
    if (device.id() == 1) ofWorker = cpusOfThisThread();
  });
  std::printf("a worker may use %d of %d CPUs\n", ofWorker.load(), cpus);
  return ofWorker == cpus ? 0 : 1;
}
