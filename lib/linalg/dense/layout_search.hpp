#pragma once

#include <gpuctx/dense_matrix.hpp>

#include "context/context_state.hpp"
#include "linalg/blas.hpp"

namespace gpuctx::detail {

/// Finds the layout on the scope's devices that multiplies host vectors fastest. The matrix must not be
/// empty.
///
/// No score can predict that layout: cuBLAS's speed jumps with the shape, a launch costs as much as a small
/// product, and the slices of a GPU share its memory bandwidth. So each candidate is built and timed.
DenseLayout searchLayout(ContextState& context, const DeviceScope& scope, const Blas& blas, Index rows,
                         Index columns);

}  // namespace gpuctx::detail
