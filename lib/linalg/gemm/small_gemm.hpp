#pragma once

#include <gpuctx/gemm.hpp>

#include <array>

#include "linalg/matrix_argument.hpp"

namespace gpuctx::detail {

/// Computes a GEMM that is too small to be worth planning, on one device's main stream, and waits for it. Its
/// time is all latency, so this issues as few calls as it can. `matrices` are A, B and C. Returns false, with
/// nothing written, if the device is out of memory.
bool runSmallGemm(const GemmArguments& arguments, const std::array<MatrixArgument, 3>& matrices,
                  Device& device);

}  // namespace gpuctx::detail
