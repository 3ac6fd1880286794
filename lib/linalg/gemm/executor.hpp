#pragma once

#include <gpuctx/buffer.hpp>
#include <gpuctx/gemm.hpp>

#include "data/location.hpp"
#include "linalg/gemm/schedule.hpp"

namespace gpuctx::detail {

/// Executes a schedule from the calling thread, and waits for it. `arguments` has upper-case transposes,
/// `locations` are those of A, B and C, and `memory` has one allocation per worker.
void runGemm(const GemmArguments& arguments, const std::array<Location, 3>& locations,
             const gemm_plan::Schedule& schedule, std::span<const DeviceMemory> memory);

}  // namespace gpuctx::detail
