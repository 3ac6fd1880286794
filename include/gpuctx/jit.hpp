#pragma once

// Kernels that are compiled at run time. Link gpuctx-jit.

#include <gpuctx/kernel.hpp>
#include <gpuctx/module.hpp>
#include <gpuctx/ptx.hpp>
