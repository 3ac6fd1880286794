#pragma once

namespace gpuctx::detail::tuning {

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
