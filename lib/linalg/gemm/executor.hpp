#pragma once

#include <gpuctx/buffer.hpp>
#include <gpuctx/gemm.hpp>

#include "linalg/gemm/schedule.hpp"
#include "linalg/matrix_argument.hpp"

namespace gpuctx::detail {

/// Carries out a schedule in the memory of each of its workers, all from this thread, and waits. The
/// transposes are in upper case. `locations` are those of A, B and C.
void runGemm(const GemmArguments& arguments, const std::array<Location, 3>& locations,
             const gemm_plan::Schedule& schedule, std::span<const DeviceMemory> memory);

/// The same for a product that would be done before it was planned: whole, and on one main stream. False,
/// with nothing done, if the device has no memory for it.
bool runSmallGemm(const GemmArguments& arguments, const std::array<GivenMatrix, 3>& matrices,
                  const std::array<Location, 3>& locations, Device& device);

}  // namespace gpuctx::detail
