#pragma once

#include <gpuctx/range.hpp>

namespace gpuctx::detail::tuning {

/// The bytes that one MPI call moves through pinned host memory, and through device memory for a CUDA-aware
/// MPI. Both are estimates. The array rows of `bench/ranks` depend on the first; the second was never timed.
inline constexpr Index mpiHostWindowBytes = Index{2} << 20;
inline constexpr Index mpiDeviceWindowBytes = Index{32} << 20;

}  // namespace gpuctx::detail::tuning
