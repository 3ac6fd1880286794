#pragma once

#include <gpuctx/module.hpp>

#include <atomic>
#include <exception>
#include <map>
#include <mutex>
#include <optional>

#include "jit/compiler.hpp"
#include "jit/symbols.hpp"

// Note [Late templates]
// Each loaded image has its own copy of the source's variables, and CUDA can neither add code to an image nor
// link it against another. All kernels that use a variable must therefore come from one image, the main
// image. A template instantiation that is requested later gets its own image, unless it uses a variable, in
// which case the main image is recompiled with it. Once a device uses the variables, their addresses must not
// change, so the main image's list of templates is frozen.

namespace gpuctx::detail {

/// The compiled code for one architecture, and its symbol table.
struct Image {
  CompiledCode code;
  Symbols symbols;
};

/// A source and the images that have been compiled from it. It is thread-safe and uses no device.
class JitProgram {
 public:
  /// Whether the result is only checked for errors, or loaded on a device. See Note [Late templates].
  enum class Purpose { check, load };

  explicit JitProgram(Source source)
      : source_(std::move(source)), mainTemplates_(source_.options().instantiate) {}

  const std::string& name() const { return source_.name(); }
  jit::BuildCounts builds() const { return {compiled_, cached_}; }

  const Image& mainImage(Version architecture, Purpose purpose);
  /// Returns the image that contains the named kernel, and the kernel's symbol.
  std::pair<const Image*, const Symbol*> kernel(Version architecture, const std::string& name,
                                                Purpose purpose);

 private:
  using Templates = std::vector<std::string>;
  struct LazyImage {
    std::mutex mutex;
    std::optional<Image> image;
    std::exception_ptr failure;
  };

  Image build(Version architecture, const Templates& templates);
  /// Builds each image only once. A compile error is stored, and rethrown by later calls.
  const Image& imageFor(Version architecture, const Templates& templates);
  Templates mainTemplates();
  void addToMain(const std::string& lateTemplate, const Symbol& variable);
  /// Returns false, and freezes nothing, if another thread has added a template since `templates` was read.
  bool freezeMainTemplates(const Templates& templates);

  const Source source_;
  std::mutex mutex_;
  Templates mainTemplates_;
  bool mainTemplatesFrozen_ = false;
  std::map<std::pair<Version, Templates>, LazyImage> images_;
  std::atomic<int> compiled_ = 0;
  std::atomic<int> cached_ = 0;
};

}  // namespace gpuctx::detail
