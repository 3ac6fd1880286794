#include <mutex>

#include "support/workload.hpp"

using namespace gpuctx;
using namespace gpuctx::bench;

namespace {

/// The usual way by hand: each device's thread takes a sixth of its share of what remains, and waits for it.
void byGuidedChunks(GpuContext& gpus, const Split& split, const Workload& work) {
  std::mutex mutex;
  Index next = 0;
  gpus.run(split, [&](Device& device, Range share) {
    for (std::unique_lock lock(mutex); next < work.n; lock.lock()) {
      const Range chunk{next, next + std::max<Index>(1, (work.n - next) * share.size() / work.n / 6)};
      next = chunk.end;
      lock.unlock();
      work(device, chunk);
      check(cudaStreamSynchronize(device.stream()));
    }
  });
}

void againstRun(Bench& bench, GpuContext& gpus, const std::string& what, Index n, double seconds) {
  const Workload work(uniform(), n, seconds);
  const Split split = gpus.split(n);
  const Action loop = [&] { gpus.parallelFor(n, work); };
  work.verify(loop);
  const auto times = timeInTurns(seconds < 0.01 ? 101 : 5, {loop, [&] { gpus.run(split, work); }});
  bench.add({what, "ms", times[0] * 1e3, "run", times[1] * 1e3});
  if (split.size() == 1) return;
  const auto guided = timeInTurns(21, {[&] { byGuidedChunks(gpus, split, work); }});
  bench.add({what, "ms", times[0] * 1e3, "guided chunks", guided[0] * 1e3});
}

void measure(Bench& bench) {
  GpuContext& gpus = bench.devices({64, 32, 16, 8});
  forEachWorkload([&](const Workload& work) {
    RunReport report;
    const Action loop = [&] { report = gpus.parallelFor(work.n, {}, work); };
    work.verify(loop);
    const Sample ours = timeInTurns(5, {loop})[0];
    const double byScore = secondsOf([&] { gpus.run(gpus.split(work.n, {.score = work.score}), work); });
    Index chunks = 0;
    for (const DeviceReport& line : report.devices) chunks += line.chunks;
    bench.add({work.name, "ms", ours * 1e3, "ideal", work.ideal() * 1e3,
               fmt::format("{} chunks; {:.2f}x a split by score ({:.1f} ms)", chunks, byScore / ours.median(),
                           1e3 * byScore)});
  });
  againstRun(bench, gpus, "a 1 ms job", 30'000, 1e-3);
  againstRun(bench, gpus, "a 1 ms job of coarser items", 10'000, 1e-3);
  againstRun(bench, gpus, "a 10 ms job", 100'000, 1e-2);
  gpus.setActiveGPUs({gpus.fastest().id()});
  againstRun(bench, gpus, "one device, 100 ms", 1'000'000, 0.1);
  againstRun(bench, gpus, "one device, 1 ms", 10'000, 1e-3);
}

}  // namespace

int main(int argc, char** argv) {
  return Bench::main(argc, argv, "How near the ideal does parallelFor come, with no hints?", measure);
}
