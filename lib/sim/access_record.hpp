#pragma once

#include <memory>

#include "byte_set.hpp"
#include "ptx/scope.hpp"

namespace gpuctx::sim {

/// Reads or writes of one allocation by one piece of work.
struct AccessRecord {
  std::uint64_t stream;
  std::uint64_t position;
  const char* name;  ///< of the API call or the kernel
  int gpu;
  bool writes;
  Region region;
  /// For a kernel, the bytes within `region` that it has accessed.
  std::shared_ptr<ByteSet> bytes = {};
  ptx::Scope scope = ptx::Scope::none;
  /// The number of the release that orders it before the kernel's end, or 0 if none does.
  std::uint64_t release = 0;
  unsigned releaseEntry = 0;  ///< see `releasesOf`
};

}  // namespace gpuctx::sim
