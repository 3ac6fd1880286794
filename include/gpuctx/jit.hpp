#pragma once

/// @file
/// Kernels that are compiled at run time with NVRTC. Link against gpuctx-jit.

#include <gpuctx/kernel.hpp>
#include <gpuctx/module.hpp>
#include <gpuctx/ptx.hpp>
