#include "device/scores.hpp"

#include <algorithm>

#include "core/errors.hpp"

namespace gpuctx::detail {
namespace {

/// Fused multiply-adds per clock and SM, without tensor cores.
struct Architecture {
  Version capability;
  int fp32;
  int fp64;
};

constexpr auto architectures = std::to_array<Architecture>({
    {{6, 0}, 64, 32},
    {{6, 1}, 128, 4},
    {{6, 2}, 128, 4},  // Pascal
    {{7, 0}, 64, 32},
    {{7, 2}, 64, 2},  // Volta
    {{7, 5}, 64, 2},  // Turing
    {{8, 0}, 64, 32},
    {{8, 6}, 128, 2},
    {{8, 7}, 128, 2},   // Ampere
    {{8, 9}, 128, 2},   // Ada
    {{9, 0}, 128, 64},  // Hopper
    {{10, 0}, 128, 64},
    {{10, 1}, 128, 2},
    {{10, 3}, 128, 2},
    {{11, 0}, 128, 2},
    {{12, 0}, 128, 2},
    {{12, 1}, 128, 2},  // Blackwell
});

// Middling values, for what a GPU does not tell.
constexpr int usualCores = 128;
constexpr int usualFp64Ratio = 32;
constexpr double usualClockHz = 1.5e9;
constexpr double usualBytesPerSecondAndSM = 15e9;

}  // namespace

std::size_t indexOf(Score kind) {
  const auto index = static_cast<std::size_t>(kind);
  if (index > 2)
    throwInvalid("score {} requested, but there are only fp32, fp64 and bandwidth", std::to_underlying(kind));
  return index;
}

Scores scoresOf(const Ratings& gpu, int sms) {
  const auto* known = std::ranges::find(architectures, gpu.capability, &Architecture::capability);
  const bool unknown = known == architectures.end();
  const int fp32 = unknown ? usualCores : known->fp32;
  const double fp64 = unknown
                          ? static_cast<double>(fp32) / (gpu.fp64Ratio > 0 ? gpu.fp64Ratio : usualFp64Ratio)
                          : known->fp64;
  const double flopsPerCore = 2 * (gpu.clockKHz > 0 ? 1e3 * gpu.clockKHz : usualClockHz) * std::max(1, sms);
  const bool flopsEstimated = unknown || gpu.clockKHz <= 0;

  // Memory moves twice a clock. A slice is given its SMs' part, although a few SMs can draw more than that.
  const bool memoryKnown = gpu.memoryClockKHz > 0 && gpu.busBits > 0 && gpu.sms > 0;
  const double bytesPerSM =
      memoryKnown ? 2e3 * gpu.memoryClockKHz * gpu.busBits / 8 / gpu.sms : usualBytesPerSecondAndSM;
  return {fp32,
          {fp32 * flopsPerCore, fp64 * flopsPerCore, bytesPerSM * std::max(1, sms)},
          {flopsEstimated, flopsEstimated, !memoryKnown || sms != gpu.sms}};
}

}  // namespace gpuctx::detail
