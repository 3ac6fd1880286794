#pragma once

#include "loaded_module.hpp"

namespace gpuctx::sim {

/// The kernel or the variable that a host address stands for in the runtime's calls, in the current context.
LoadedKernel& registeredKernel(const void* function);
Allocation& registeredVariable(const void* symbol);

}  // namespace gpuctx::sim
