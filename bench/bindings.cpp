#include <gpuctx/gpuctx.h>
#include <gpuctx/gemm.hpp>

#include "support/harness.hpp"

using namespace gpuctx;
using namespace gpuctx::bench;

/// Null if there was no Fortran compiler.
extern "C" [[gnu::weak]] void callFromFortran(int which, long times);

namespace {

int nothing(int /*device*/, int64_t /*begin*/, int64_t /*end*/, void* /*data*/) { return 0; }

// Calls with no GPU work show the cost of the interface, which the noise of real work would hide.
void measure(Bench& bench) {
  GpuContext& gpus = bench.devices({});
  gpus.device(0).makeCurrent();
  int which = 0;
  const auto compare = [&](const std::string& what, const auto& twin, const auto& call) {
    constexpr long times = 200;
    verify(call() == GPUCTX_SUCCESS, what);
    const auto repeated = [](const auto& once) -> Action {
      return [&] {
        for (long i = 0; i < times; ++i) once();
      };
    };
    std::vector<Action> actions{repeated(twin), repeated(call)};
    if (callFromFortran) actions.emplace_back([&] { callFromFortran(which, times); });
    const auto samples = timeInTurns(1001, actions);
    const Sample peer = samples[0] * (1e9 / times);
    for (std::size_t i = 1; i < samples.size(); ++i) {
      const Sample ours = samples[i] * (1e9 / times);
      // Neighbouring batches are compared, since the host's speed drifts by more than the difference.
      Sample more = ours;
      std::ranges::transform(ours.values, peer.values, more.values.begin(), std::minus());
      bench.add({what + (i == 1 ? ", C" : ", Fortran"), "ns", ours, "C++", peer,
                 fmt::format("{:+.1f} ns", more.median())});
    }
    ++which;
  };

  int number = 0;
  double a = 1;
  double c = 0;
  cublasHandle_t handle = nullptr;
  gpuctxGuard guard;
  std::array<int, 64> ids{};
  std::array<gpuctxShare, 64> shares{};
  const auto body = [](Device&, Range) {};
  compare("deviceCount", [&] { keep(gpus.deviceCount()); }, [&] { return gpuctxDeviceCount(&number); });
  compare(
      "score", [&] { keep(gpus.device(0).score(Score::fp64)); },
      [&] { return gpuctxDeviceScore(0, GPUCTX_FP64, &c); });
  compare("cublas", [&] { keep(gpus.device(0).cublas()); }, [&] { return gpuctxCublas(0, &handle); });
  compare("current", [&] { keep(gpus.current().id()); }, [&] { return gpuctxCurrent(&number); });
  compare(
      "activate and restore", [&] { const auto current = gpus.device(0).activate(); },
      [&] { return gpuctxActivate(0, &guard), gpuctxRestore(&guard); });
  compare("setActiveGPUs", [&] { gpus.setActiveGPUs("all"); }, [&] { return gpuctxSetActiveList("all"); });
  compare(
      "activeGPUs", [&] { keep(gpus.activeGPUs()[0]); },
      [&] { return gpuctxActiveGPUs(ids.data(), 64, &number); });
  compare(
      "split", [&] { keep(gpus.split(1'000'000).size()); },
      [&] { return gpuctxSplit(1'000'000, nullptr, shares.data(), 64, &number); });
  for (const Index n : {0, 1}) {
    const Split split{{0, {0, n}}};
    const gpuctxShare share{0, 0, n};
    compare(
        n == 0 ? "run, no items" : "run, an empty body", [&] { gpus.run(split, body); },
        [&] { return gpuctxRun(&share, 1, nothing, nullptr); });
  }
  compare(
      "parallelFor, no items", [&] { gpus.parallelFor(0, body); },
      [&] { return gpuctxParallelFor(0, nullptr, nothing, nullptr); });
  compare(
      "copyBytes, within the host", [&] { copyBytes(&c, &a, sizeof a); },
      [&] { return gpuctxCopyBytes(&c, &a, sizeof a); });
  compare(
      "gemm, no rows", [&] { gemm('N', 'N', 0, 1, 1, 1.0, &a, 1, &a, 1, 0.0, &c, 1); },
      [&] { return gpuctxDgemm('N', 'N', 0, 1, 1, 1, &a, 1, &a, 1, 0, &c, 1); });
}

}  // namespace

int main(int argc, char** argv) {
  return Bench::main(argc, argv, "What does a call cost from C and Fortran, beside C++?", measure);
}
