#pragma once

#include <cstddef>
#include <filesystem>
#include <string>
#include <vector>

namespace gpuctx::jit {

/// How NVRTC compiles a source, for `Module` and `updatePtx`.
struct CompileOptions {
  /// Folders to search for headers, after the folder of the including file and before CUDA's own headers.
  std::vector<std::filesystem::path> includeFolders = {};
  /// NVRTC options, one per entry, such as "-DWIDTH=1920", "--use_fast_math" or "-std=c++20".
  std::vector<std::string> flags = {};
  /// Kernel templates to instantiate together with the source, such as `scale<float>`. Any other
  /// instantiation is compiled when `Module::kernel` asks for it. That fails only if it uses the source's
  /// `__device__` or `__constant__` variables and they are already in use on a device.
  std::vector<std::string> instantiate = {};
  /// Whether the code may use features that only its exact architecture has, as with sm_90a.
  bool architectureSpecific = false;
  /// The maximum size of the disk cache, enforced whenever this module adds an entry. 0 disables the cache.
  std::size_t cacheBytes = std::size_t{256} << 20;
};

}  // namespace gpuctx::jit
