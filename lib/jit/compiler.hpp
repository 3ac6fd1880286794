#pragma once

#include <gpuctx/device.hpp>

#include <set>

#include "jit/source.hpp"

namespace gpuctx::detail {

/// One run of the compiler.
struct Compilation {
  const Source& source;
  Version architecture;
  std::vector<std::string> instantiate;
  bool ptxOnly = false;
};

struct Compiled {
  std::string ptx;
  /// Empty if only PTX was asked for, or the GPU is newer than the compiler: the driver then finishes the
  /// job.
  std::string cubin;
  /// The symbol of each template that was asked for.
  std::vector<std::string> symbols;
  std::string log;
};

/// Throws an Error with the log if the source is at fault.
Compiled compile(const Compilation& compilation);

/// A digest of all that the result depends on, if the source is whole.
std::string fingerprint(const Compilation& compilation);

/// Those that the compiler knows, oldest first.
const std::vector<Version>& knownArchitectures();
/// Those of the active devices. One that is too old for NVRTC is an Error only where it is launched on.
std::set<Version> activeArchitectures();

/// Whether the compiler looks there anyway.
bool isCudaFolder(const fs::path& folder);

}  // namespace gpuctx::detail
