#include "thread/host_cpus.hpp"

#include <dlfcn.h>
#include <sched.h>
#include <algorithm>

#include "core/errors.hpp"
#include "thread/cpu_quota.hpp"
#include "thread/thread.hpp"

namespace gpuctx::detail {
namespace {

cpu_set_t threadMask() noexcept {
  cpu_set_t mask{};
  sched_getaffinity(0, sizeof mask, &mask);
  return mask;
}

const cpu_set_t maskAtLoad = threadMask();

/// With OMP_PROC_BIND, OpenMP pins the main thread even before this library loads. Its places then tell which
/// CPUs the process was given.
void addOpenMpPlaces(cpu_set_t& mask) {
  const auto places = reinterpret_cast<int (*)()>(dlsym(RTLD_DEFAULT, "omp_get_num_places"));
  const auto size = reinterpret_cast<int (*)(int)>(dlsym(RTLD_DEFAULT, "omp_get_place_num_procs"));
  const auto read = reinterpret_cast<void (*)(int, int*)>(dlsym(RTLD_DEFAULT, "omp_get_place_proc_ids"));
  if (!places || !size || !read) return;
  for (int place = 0; place < places(); ++place) {
    std::vector<int> cpus(size(place));
    read(place, cpus.data());
    for (const int cpu : cpus) CPU_SET(cpu, &mask);
  }
}

/// The CPUs that the process was given, even if the calling thread has since been pinned to one of them.
std::vector<int> processCpus() {
  cpu_set_t mask = maskAtLoad;
  addOpenMpPlaces(mask);
  std::vector<int> cpus;
  for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (CPU_ISSET(cpu, &mask)) cpus.push_back(cpu);
  }
  return cpus;
}

}  // namespace

void HostCpus::set(std::span<const int> cpus) {
  // Only an attempt shows what a control group allows.
  const int* refused = nullptr;
  {
    const Thread trial([&] {
      for (const int& cpu : cpus) {
        if (!refused && (cpu < 0 || !setThreadAffinity({&cpu, 1}))) refused = &cpu;
      }
    });
  }
  if (refused)
    throwInvalid("CPU {} requested, but this process may use {}", *refused, fmt::join(processCpus(), ","));
  const std::lock_guard lock(mutex_);
  cpus_.assign(cpus.begin(), cpus.end());
  maxBusyThreads_ = 0;
}

void HostCpus::resolve() {
  if (maxBusyThreads_ > 0) return;
  if (cpus_.empty()) cpus_ = processCpus();
  maxBusyThreads_ = std::clamp<std::size_t>(cpuQuota("/"), 1, cpus_.size());
}

std::vector<int> HostCpus::list() {
  const std::lock_guard lock(mutex_);
  resolve();
  return cpus_;
}

std::size_t HostCpus::maxBusyThreads() {
  const std::lock_guard lock(mutex_);
  resolve();
  return maxBusyThreads_;
}

WaitMode HostCpus::waitModeFor(std::size_t threads) {
  if (threads < 2) return WaitMode::spin;
  const std::lock_guard lock(mutex_);
  resolve();
  if (threads <= maxBusyThreads_) return WaitMode::spin;
  return maxBusyThreads_ == cpus_.size() ? WaitMode::yield : WaitMode::sleep;
}

bool setThreadAffinity(std::span<const int> cpus) {
  cpu_set_t mask{};
  for (const int cpu : cpus) CPU_SET(cpu, &mask);
  return sched_setaffinity(0, sizeof mask, &mask) == 0;
}

}  // namespace gpuctx::detail
