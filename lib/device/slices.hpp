#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "device/physical_gpu.hpp"

namespace gpuctx::detail {

/// The groups of SMs that make one slice; none for a whole GPU.
using SmGroups = std::vector<CUdevResource>;

/// The counts in a value of GPUCTX_SLICES.
std::vector<int> parseSlices(std::string_view list);

/// Disjoint slices with at least these many SMs, as few more as the hardware allows. Starts nothing.
std::vector<SmGroups> cutSlices(const PhysicalGpu& gpu, std::span<const int> smCounts);

int smCount(const SmGroups& groups);

CUgreenCtx createGreenContext(const PhysicalGpu& gpu, SmGroups groups);

}  // namespace gpuctx::detail
