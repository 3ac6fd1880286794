#include <gpuctx/gpuctx.h>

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
  const auto compare = [&](const std::string& what, const auto& cpp, const auto& call) {
    constexpr long times = 200;
    verify(call() == GPUCTX_SUCCESS, what);
    const auto repeated = [](const auto& once) -> Action {
      return [&] {
        for (long i = 0; i < times; ++i) once();
      };
    };
    std::vector<Action> actions{repeated(cpp), repeated(call)};
    if (callFromFortran) actions.emplace_back([&] { callFromFortran(which, times); });
    const auto samples = timeInTurns(101, actions);
    const Sample peer = samples[0] * (1e9 / times);
    for (std::size_t i = 1; i < samples.size(); ++i) {
      const Sample ours = samples[i] * (1e9 / times);
      bench.add({what + (i == 1 ? ", C" : ", Fortran"), "ns", ours, "C++", peer});
    }
    ++which;
  };

  int number = 0;
  cublasHandle_t handle = nullptr;
  gpuctxGuard guard;
  std::array<gpuctxShare, 64> shares{};
  const Split split{{0, {0, 1}}};
  const gpuctxShare share{0, 0, 1};
  compare("cublas", [&] { keep(gpus.device(0).cublas()); }, [&] { return gpuctxCublas(0, &handle); });
  compare(
      "activate and restore", [&] { const auto current = gpus.device(0).activate(); },
      [&] { return gpuctxActivate(0, &guard), gpuctxRestore(&guard); });
  compare(
      "split", [&] { keep(gpus.split(1'000'000).size()); },
      [&] { return gpuctxSplit(1'000'000, nullptr, shares.data(), 64, &number); });
  compare(
      "run, an empty body", [&] { gpus.run(split, [](Device&, Range) {}); },
      [&] { return gpuctxRun(&share, 1, nothing, nullptr); });
}

}  // namespace

int main(int argc, char** argv) {
  return Bench::main(argc, argv, "What does a call cost from C and Fortran, beside C++?", measure);
}
