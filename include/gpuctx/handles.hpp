#pragma once

#include <gpuctx/per_thread_stream.h>

/// @file
/// The native handle types, declared as in their own headers so that gpuctx does not have to include those.
/// To call cuBLAS or cuSPARSE, include `<cublas_v2.h>` or `<cusparse.h>` as usual.

using cudaStream_t = struct CUstream_st*;          ///< As in `<cuda_runtime.h>`.
using CUcontext = struct CUctx_st*;                ///< As in `<cuda.h>`.
using CUfunction = struct CUfunc_st*;              ///< As in `<cuda.h>`.
using cublasHandle_t = struct cublasContext*;      ///< As in `<cublas_v2.h>`.
using cusparseHandle_t = struct cusparseContext*;  ///< As in `<cusparse.h>`.
