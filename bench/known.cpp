#include "support/workload.hpp"

using namespace gpuctx;
using namespace gpuctx::bench;

namespace {

void measure(Bench& bench) {
  GpuContext& gpus = bench.devices({64, 32, 16, 8});
  {
    const Workload work(uniform(), 1'000'000, 0.0176);
    const Split byScore = gpus.split(work.n);
    const Split equal = gpus.split(work.n, {.weights = std::vector(byScore.size(), 1.0)});
    work.verify([&] { gpus.run(byScore, work); });
    const auto times = timeInTurns(7, {[&] { gpus.run(byScore, work); }, [&] { gpus.run(equal, work); }});
    bench.add({"uniform, split by score", "ms", times[0] * 1e3, "an equal split", times[1] * 1e3});
  }
  // No contiguous split beats the ideal, so the ratio to the best one is at least the ratio here.
  forEachWorkload([&](const Workload& work) {
    const Split split = gpus.split(work.n, {.costs = work.costs, .score = work.score});
    const Action run = [&] { gpus.run(split, work); };
    work.verify(run);
    bench.add(
        {work.name + ", split by costs", "ms", timeInTurns(3, {run})[0] * 1e3, "ideal", work.ideal() * 1e3});
  });
}

}  // namespace

int main(int argc, char** argv) {
  return Bench::main(argc, argv, "Do unequal devices finish together when the costs are known?", measure);
}
