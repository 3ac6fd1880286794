#include <sched.h>
#include <algorithm>

#include "support/harness.hpp"

using namespace gpuctx;
using namespace gpuctx::bench;

namespace {

constexpr std::size_t mebi = std::size_t{1} << 20;
constexpr std::size_t largest = 4096 * mebi;

/// Copies `rows` rows of `width` bytes, with a gap of half a row between them.
void compare(Bench& bench, const std::string& what, void* to, const void* from, std::size_t width,
             std::size_t rows = 1) {
  const std::size_t bytes = width * rows;
  const std::size_t pitch = width + width / 2;
  const int repeats =
      bytes > 1024 * mebi ? 1 : static_cast<int>(std::clamp<std::size_t>(256 * mebi / bytes, 3, 301));
  const auto peer = [&] {
    check(rows == 1 ? cudaMemcpy(to, from, width, cudaMemcpyDefault)
                    : cudaMemcpy2D(to, pitch, from, pitch, width, rows, cudaMemcpyDefault));
    check(cudaStreamSynchronize(nullptr));
  };
  const auto samples = timeInTurns(repeats, {peer, [&] { copyRows(to, pitch, from, pitch, width, rows); }});
  const auto rate = [&](const Sample& seconds) {
    return static_cast<double>(bytes) / seconds.median() / 1e9;
  };
  bench.add({fmt::format("{}, {}{}", what, rows > 1 ? fmt::format("{} x ", rows) : "", bytesText(width)),
             "us", samples[1] * 1e6, "cudaMemcpy", samples[0] * 1e6,
             fmt::format("{:.1f} against {:.1f} GB/s", rate(samples[1]), rate(samples[0]))});
}

/// Binds this thread and gpuctx's workers to the first `count` of the given CPUs.
void bindToCpus(GpuContext& gpus, const cpu_set_t& given, int count) {
  std::vector<int> cpus;
  cpu_set_t set{};
  for (int cpu = 0; std::ssize(cpus) < count; ++cpu) {
    if (CPU_ISSET(cpu, &given)) CPU_SET(cpus.emplace_back(cpu), &set);
  }
  sched_setaffinity(0, sizeof set, &set);
  gpus.setWorkerCPUs(cpus);
}

void measure(Bench& bench) {
  GpuContext& gpus = bench.devices({});
  Device& device = gpus.fastest();
  device.makeCurrent();
  const auto values = randomValues<float>(largest / sizeof(float));
  std::vector<float> back(values.size());
  const DeviceBuffer<float> buffer(device, values);
  buffer.copyTo(back);
  verify(back == values, "a round trip");

  const PinnedBuffer<char> pinned(256 * mebi);
  for (const std::size_t bytes : {std::size_t{8}, mebi, 256 * mebi}) {
    compare(bench, "pinned up", buffer.data(), pinned.data(), bytes);
    compare(bench, "pinned down", pinned.data(), buffer.data(), bytes);
    compare(bench, "within the GPU", buffer.data(), buffer.data() + buffer.size() / 2, bytes);
  }
  for (const auto& [width, rows] :
       {std::pair<std::size_t, std::size_t>{8, mebi / 4}, {1000, 3001}, {65536, 4096}}) {
    compare(bench, "rows up", buffer.data(), values.data(), width, rows);
    compare(bench, "rows down", back.data(), buffer.data(), width, rows);
  }

  cpu_set_t given{};
  sched_getaffinity(0, sizeof given, &given);
  for (const int cores : {CPU_COUNT(&given), 2, 1}) {
    bindToCpus(gpus, given, std::min(cores, CPU_COUNT(&given)));
    for (const std::size_t bytes : {std::size_t{8}, mebi / 256, mebi / 4, mebi, 3 * mebi + 77, 16 * mebi,
                                    100 * mebi, 1024 * mebi, largest}) {
      compare(bench, fmt::format("up, cores: {}", cores), buffer.data(), values.data(), bytes);
      compare(bench, fmt::format("down, cores: {}", cores), back.data(), buffer.data(), bytes);
    }
    verify(back == values, "the last round trip");
  }
}

}  // namespace

int main(int argc, char** argv) {
  return Bench::main(argc, argv, "How fast is a copy, and a wait for it?", measure);
}
