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

/// How often a module has needed code for an architecture, by where it came from.
struct BuildCounts {
  int compiled = 0;
  int cached = 0;
};

/// CUDA source, as it and its headers were when it was loaded. It is compiled once for each architecture that
/// is asked for, unless the disk cache has the result. A compile error is an Error with the compiler's log.
///
/// Copies share everything, and any thread may call them, in a body too. Loading makes no CUDA call, so a
/// module may be a global. The end of the last copy or kernel waits for the devices that it was loaded on.
class GPUCTX_API Module {
 public:
  static Module fromFile(const std::filesystem::path& file, const CompileOptions& options = {});
  /// Its headers are looked for as if it were a file in the working folder.
  static Module fromSource(std::string_view text, const CompileOptions& options = {});

  /// By its name in the source: "blur", "optics::blur", "scale<float>", or "blur(float*, int)" for one of
  /// several overloads. Compiles for the active devices, and starts none.
  Kernel kernel(std::string_view name) const;

  /// A `__device__` or `__constant__` variable in the device's memory, for `copyBytes`. Each device has its
  /// own, which is as the source sets it at first, and again after the device is released.
  std::span<std::byte> variable(Device& device, std::string_view name) const;

  /// Compiles now, with no need of a GPU, and returns the compiler's warnings.
  std::string compile(Version architecture) const;
  BuildCounts builds() const;

 private:
  explicit Module(std::shared_ptr<detail::JitModule> state) : state_(std::move(state)) {}
  detail::JitModule& state() const;

  std::shared_ptr<detail::JitModule> state_;
};

}  // namespace gpuctx::jit
