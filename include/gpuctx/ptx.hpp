#pragma once

#include <gpuctx/compile_options.hpp>
#include <gpuctx/device.hpp>

#include <filesystem>
#include <optional>

namespace gpuctx::jit {

/// Where `updatePtx` writes its result, and how it compiles.
struct PtxOptions {
  /// The file to write. If empty, it is the source's path with the extension .ptx.
  std::filesystem::path output = {};
  /// The compute capability to compile for. If empty, it is the oldest among the active GPUs or, with no GPU,
  /// the oldest that NVRTC supports.
  std::optional<Version> architecture = {};
  /// The include folders, compiler flags and template instantiations.
  CompileOptions compile = {};
};

/// The result of `updatePtx`.
struct PtxFile {
  std::filesystem::path path;  ///< The PTX file, which now exists and is up to date.
  bool written;                ///< False if the file was already up to date.
};

/// Compiles a .cu file to a .ptx file, unless that file is intact and was built from the same source,
/// headers, options and compiler. The file is replaced atomically, and is unchanged if the call throws. This
/// needs no GPU.
GPUCTX_API PtxFile updatePtx(const std::filesystem::path& source, const PtxOptions& options = {});

}  // namespace gpuctx::jit
