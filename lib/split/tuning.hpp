#pragma once

#include <cstddef>

namespace gpuctx::detail::tuning {

// Memory, in bytes. A pool grows in steps, and CUDA keeps the last 2 MiB. Both were measured on an H100 with
// CUDA 13.0. The two reserves are estimates.

inline constexpr std::size_t poolStepBytes = std::size_t{32} << 20;
inline constexpr std::size_t driverReserveBytes = std::size_t{2} << 20;
/// For the streams and kernels that are loaded later.
inline constexpr std::size_t loadReserveBytes = std::size_t{16} << 20;
/// For the alignment of each array, and the small buffers next to the arrays.
inline constexpr std::size_t alignmentReserveBytes = std::size_t{1} << 20;

// The constants of the two policies below were chosen, not derived. The tests in test/split check them on
// made-up nodes, and `./dev bench unknown` and `./dev bench repeated` on a GPU.

// ChunkScheduler; see Note [Sizing a chunk]. A size is a fraction of a device's fair share of the items.

/// A score may be far off, so chunks start small and grow by a factor with each timing.
inline constexpr double firstChunkSize = 1.0 / 400;
inline constexpr double chunkGrowth = 8;
/// Two chunks of this size still fit in the ideal time if their items cost five times the mean.
inline constexpr double maxChunkSize = 1.0 / 11;
/// A normal chunk is this fraction of the remaining items, but no smaller than `minChunkSize`.
inline constexpr double chunkOfRemaining = 1.0 / 16;
inline constexpr double minChunkSize = 1.0 / 700;
/// If the remaining items cost nothing, the job ends at once. So a normal chunk lasts at most a fraction of
/// the elapsed time plus the weighted forecast of the remaining time.
inline constexpr double chunkOfJobTime = 1.0 / 32;
inline constexpr double forecastWeight = 0.4;
/// The longest delay of a stop request or a progress report.
inline constexpr double maxChunkSeconds = 0.05;
/// To amortize its latency, a chunk lasts this many latencies, up to a fraction of the remaining items.
inline constexpr double latenciesPerChunk = 60;
inline constexpr double amortizedChunkOfRemaining = 0.25;
inline constexpr double minLatenciesPerChunk = 6;
/// The latency is timed again when the elapsed time or the items' cost has grown by these factors, but at
/// most once in `latenciesPerProbe`.
inline constexpr double probeTimeFactor = 8;
inline constexpr double probeCostFactor = 4;
inline constexpr double latenciesPerProbe = 40;
/// A shorter chunk measures the latency more than the speed.
inline constexpr double latenciesToMeasureRate = 2;
/// The weight of the earlier chunks in the moving average of the total rate.
inline constexpr double rateDecay = 0.5;
/// A comparison of two devices is weighted by its duration. The scores weigh as much as this many of the
/// shortest chunks, and each new comparison multiplies the weight of the older ones by `evidenceDecay`.
inline constexpr double scoreEvidence = 20;
inline constexpr double evidenceDecay = 0.6;
/// A device that is slower than expected by more than this factor gets smaller chunks at once.
inline constexpr double toleratedSlowdown = 1.5;

// BalanceModel and RunTimes. Errors, gains and imbalances are fractions of a time.

inline constexpr std::size_t splitsKept = 8;
/// The smallest error of a timing. Costs and speeds drift, so the error grows with each later split.
inline constexpr double minTimingError = 0.002;
inline constexpr double timingErrorPerSplit = 0.004;
/// A smaller gain is not worth moving data for.
inline constexpr double minGain = 0.005;
/// Until the noise has been measured, an imbalance up to this may be noise.
inline constexpr double plausibleNoise = 0.15;
inline constexpr int maxRunsBetweenTrials = 256;
inline constexpr std::size_t runsKept = 16;
inline constexpr std::size_t noiseSamplesKept = 256;
/// A device has changed its speed if two runs in a row deviate by both `changeOverNoise` times the noise and
/// `minChange`, in the same direction.
inline constexpr double changeOverNoise = 3.5;
inline constexpr double minChange = 0.02;

// fitCosts; see Note [Fitting speeds and costs]. Deviations and steps are in natural logarithms.

inline constexpr int cellsPerShare = 4;
/// The typical error of a weight, and the typical change in cost from the first item to the last.
inline constexpr double weightSigma = 0.15;
inline constexpr double costSigma = 2.0;
inline constexpr int maxFitSteps = 24;
inline constexpr double maxFitStep = 1.5;
inline constexpr double minFitStep = 2e-3;
/// A limit keeps the time of a step linear in the devices. Limits from 30 to 100 balanced about equally.
inline constexpr int maxSolverIterations = 50;
inline constexpr double solverTolerance = 1e-4;

}  // namespace gpuctx::detail::tuning
