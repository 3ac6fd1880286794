#pragma once

#include <gpuctx/device.hpp>

#include <set>

#include "jit/source.hpp"

namespace gpuctx::detail {

/// The input of one NVRTC compilation.
struct CompileJob {
  const Source& source;
  Version architecture;
  std::vector<std::string> instantiate;
  bool ptxOnly = false;
};

struct CompiledCode {
  std::string ptx;
  /// Empty if only PTX was requested, or if the GPU is newer than NVRTC. The driver then compiles the PTX.
  std::string cubin;
  /// The mangled name of each entry of `CompileJob::instantiate`.
  std::vector<std::string> symbols;
  std::string log;
};

/// Throws an Error that contains the log if the source does not compile.
CompiledCode compile(const CompileJob& job);

/// Returns a hash of everything that the result depends on, provided that `Source::hasAllHeaders` is true.
std::string cacheKey(const CompileJob& job);

/// Returns the oldest architecture that NVRTC supports.
Version oldestArchitecture();
/// Returns the architectures of the active devices. It omits any that are too old for NVRTC, so that only a
/// launch on such a device fails.
std::set<Version> activeArchitectures();

/// Returns true for a folder of CUDA's own headers, which is always searched.
bool isToolkitIncludeFolder(const fs::path& folder);

}  // namespace gpuctx::detail
