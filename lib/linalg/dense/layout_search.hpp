#pragma once

#include <gpuctx/dense_matrix.hpp>

#include "device/device_scope.hpp"
#include "linalg/blas.hpp"

namespace gpuctx::detail {

/// Finds the layout on these devices that multiplies host vectors fastest. The matrix must not be
/// empty.
///
/// No score can predict that layout: cuBLAS's speed jumps with the shape, a launch costs as much as a small
/// product, and the slices of a GPU share its memory bandwidth. So each candidate is built and timed.
DenseLayout searchLayout(const DeviceScope& scope, const Devices& devices, const Blas& blas, Index rows,
                         Index columns);

}  // namespace gpuctx::detail
