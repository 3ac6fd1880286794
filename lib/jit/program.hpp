#pragma once

#include <gpuctx/module.hpp>

#include <atomic>
#include <exception>
#include <map>
#include <mutex>
#include <optional>

#include "jit/compiler.hpp"
#include "jit/symbols.hpp"

namespace gpuctx::detail {

/// Code for one architecture.
struct Image {
  Compiled code;
  Symbols symbols;
};

/// A source, and the images that have been made of it. It knows no device. Any thread may call it.
class JitProgram {
 public:
  explicit JitProgram(Source source) : source_(std::move(source)) {}

  const std::string& name() const { return source_.name(); }
  jit::BuildCounts builds() const { return {compiled_, cached_}; }

  /// The main image, or that of one template which is not in it. Each is made once, and a failure too.
  const Image& image(Version architecture, const std::string& lateTemplate = {});
  /// The kernel of this name, and the image that holds it.
  std::pair<const Image*, const Symbol*> kernel(Version architecture, const std::string& name);

 private:
  struct Slot {
    std::mutex mutex;
    std::optional<Image> image;
    std::exception_ptr failure;
  };

  Image build(Version architecture, const std::string& lateTemplate);

  const Source source_;
  std::mutex mutex_;
  std::map<std::pair<Version, std::string>, Slot> slots_;
  std::atomic<int> compiled_ = 0;
  std::atomic<int> cached_ = 0;
};

}  // namespace gpuctx::detail
