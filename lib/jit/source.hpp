#pragma once

#include <gpuctx/compile_options.hpp>

#include <deque>
#include <map>

#include "jit/files.hpp"

// Note [Headers from memory]
// NVRTC does not report which headers it read, and rejects a byte-order mark in them. gpuctx therefore reads
// the user's headers itself, rewrites each #include to the header's full path, and passes the texts in
// memory. The compiled text is then exactly the one that the cache key was computed from, even if a file is
// edited meanwhile. CUDA's own headers are read from disk, and count as part of the compiler.

namespace gpuctx::detail {

/// A source with its headers and options, read once.
class Source {
 public:
  struct File {
    fs::path path;
    std::string name;  ///< The path, escaped so that an `#include` can contain it.
    std::string text;
  };

  Source(const fs::path& file, jit::CompileOptions options);
  Source(std::string_view text, jit::CompileOptions options);

  /// The first file is the source itself, and the others are its headers.
  const std::deque<File>& files() const { return files_; }
  const std::string& name() const { return files_.front().name; }
  /// Any -I flags have been moved to `includeFolders`, whose paths are absolute.
  const jit::CompileOptions& options() const { return options_; }
  /// Returns false if NVRTC may read user headers that are not in `files()`, as for `#include MACRO`.
  bool hasAllHeaders() const { return hasAllHeaders_; }

 private:
  void readHeaders();
  void parseFlags();
  const File* findHeader(std::string name, const fs::path* includer);
  void add(fs::path path, std::string bytes);

  jit::CompileOptions options_;
  std::deque<File> files_;
  std::map<fs::path, const File*> byPath_;
  std::size_t bytes_ = 0;
  bool hasAllHeaders_ = true;
};

}  // namespace gpuctx::detail
