#pragma once

#include <gpuctx/compile_options.hpp>
#include <gpuctx/device.hpp>

#include <filesystem>
#include <optional>

namespace gpuctx::jit {

struct PtxOptions {
  /// Empty: the source's path, ending in .ptx.
  std::filesystem::path output = {};
  /// Empty: the oldest of the active GPUs, or with no GPU the oldest that NVRTC knows.
  std::optional<Version> architecture = {};
  CompileOptions compile = {};
};

struct PtxFile {
  std::filesystem::path path;
  bool written;  ///< false if it was up to date
};

/// Compiles a .cu file to a .ptx file, unless that is whole and came from the same text, headers, options and
/// compiler. The file is replaced in one step, and is left as it was if this throws. It needs no GPU.
GPUCTX_API PtxFile updatePtx(const std::filesystem::path& source, const PtxOptions& options = {});

}  // namespace gpuctx::jit
