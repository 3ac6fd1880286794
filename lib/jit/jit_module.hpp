#pragma once

#include <gpuctx/per_device.hpp>

#include "jit/loaded_module.hpp"

namespace gpuctx::detail {

/// The state that a Module shares with its copies and its Kernels.
class JitModule {
 public:
  explicit JitModule(Source source) : program(std::move(source)) {}

  JitProgram program;
  std::mutex mutex;
  /// The normalized name of each kernel that has been found, by the user's spelling. Guarded by `mutex`.
  std::map<std::string, std::string, std::less<>> kernels;
  PerDevice<LoadedModule> loaded;
};

}  // namespace gpuctx::detail
