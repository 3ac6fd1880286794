#pragma once

#include <gpuctx/buffer.hpp>
#include <gpuctx/gemm.hpp>

#include "linalg/gemm/schedule.hpp"
#include "linalg/matrix_argument.hpp"

namespace gpuctx::detail {

/// Executes a schedule from the calling thread, and waits for it. `arguments` has upper-case transposes,
/// `matrices` are A, B and C, and `memory` has one allocation per device.
void runGemm(const GemmArguments& arguments, const std::array<MatrixArgument, 3>& matrices,
             const gemm_plan::Schedule& schedule, std::span<const DeviceMemory> memory);

}  // namespace gpuctx::detail
