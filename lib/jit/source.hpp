#pragma once

#include <gpuctx/compile_options.hpp>

#include <deque>
#include <map>

#include "jit/files.hpp"

// Note [Headers from memory]
// NVRTC does not tell which headers it read, and takes no byte-order mark in them. So gpuctx reads the user's
// headers itself, names each by its full path in the text that includes it, and hands them over in memory.
// What is compiled is then just what the cache's key was made from, whatever is edited meanwhile. CUDA's own
// headers stay on disk, and count as part of the compiler.

namespace gpuctx::detail {

/// A source with its headers and options, read once.
class Source {
 public:
  struct File {
    fs::path path;
    std::string name;  ///< the path, in characters that an `#include` can hold
    std::string text;
  };

  Source(const fs::path& file, jit::CompileOptions options);
  Source(std::string_view text, jit::CompileOptions options);

  /// The source itself comes first.
  const std::deque<File>& files() const { return files_; }
  const std::string& name() const { return files_.front().name; }
  /// Flags that name folders have moved to `includeFolders`, and those are absolute.
  const jit::CompileOptions& options() const { return options_; }
  /// False if the compiler may read headers of the user's that are not among `files()`.
  bool isWhole() const { return whole_; }

 private:
  void gather();
  void readFlags();
  const File* find(std::string name, const fs::path* beside);
  void add(fs::path path, std::string bytes);

  jit::CompileOptions options_;
  std::deque<File> files_;
  std::map<fs::path, const File*> byPath_;
  std::size_t bytes_ = 0;
  bool whole_ = true;
};

}  // namespace gpuctx::detail
