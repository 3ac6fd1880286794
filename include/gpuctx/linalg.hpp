#pragma once

/// @file
/// Everything in gpuctx.hpp, plus multi-GPU GEMM, dense and sparse matrices, and vector arithmetic.

#include <gpuctx/dense_matrix.hpp>
#include <gpuctx/gemm.hpp>
#include <gpuctx/gpuctx.hpp>
#include <gpuctx/sparse_matrix.hpp>
#include <gpuctx/vector_math.hpp>
