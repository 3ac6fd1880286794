#pragma once

#include <gpuctx/compile_options.hpp>
#include <gpuctx/kernel.hpp>

#include <cstddef>
#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <string_view>

namespace gpuctx::jit {

/// How many times a Module has needed code for an architecture, and where that code came from.
struct BuildCounts {
  int compiled = 0;  ///< Results that NVRTC compiled.
  int cached = 0;    ///< Results that were read from the disk cache.
};

/// CUDA source that is compiled at run time.
///
/// The module stores the text of the source and its headers when it is created, so later changes to the files
/// have no effect. It compiles once per architecture on demand, unless the disk cache already has the result.
/// A compile error throws an Error that contains the compiler's log.
///
/// Copies share their state, and any thread may use them, also inside a body. Creating a module makes no CUDA
/// call, so it may be a global variable. Destroying the last copy or Kernel blocks until the devices that it
/// was loaded on are idle.
class GPUCTX_API Module {
 public:
  /// Reads a source file and the headers that it includes. Does not compile yet.
  static Module fromFile(const std::filesystem::path& file, const CompileOptions& options = {});
  /// Copies source text. Its headers are searched for as if it were a file in the working directory.
  static Module fromSource(std::string_view text, const CompileOptions& options = {});

  /// Looks up a kernel by its name in the source: `blur`, `optics::blur`, `scale<float>`, or `blur(float*,
  /// int)` for one of several overloads. Compiles for the active devices without starting them.
  Kernel kernel(std::string_view name) const;

  /// Returns the device memory of a `__device__` or `__constant__` variable, for use with `copyBytes`. Each
  /// device has its own instance, which has the initial value from the source at first and again after
  /// `Device::release`.
  std::span<std::byte> variable(Device& device, std::string_view name) const;

  /// Compiles for a compute capability now, and returns the compiler's warnings. This needs no GPU.
  std::string compile(Version architecture) const;
  /// Returns the counts so far, which show whether the disk cache is being hit.
  BuildCounts builds() const;

 private:
  explicit Module(std::shared_ptr<detail::JitModule> state) : state_(std::move(state)) {}
  detail::JitModule& state() const;

  std::shared_ptr<detail::JitModule> state_;
};

}  // namespace gpuctx::jit
