#pragma once

#include <string>
#include <string_view>

// Note [The prelude]
// nvcc implicitly declares many names, such as `uint`, `M_SQRT2` and `std::min`. NVRTC does not, so sources
// written for NVRTC declare such names themselves, in ways that can conflict with nvcc's. A source is
// therefore first compiled unchanged. If that fails, it is compiled again with a pre-included header, the
// prelude, which declares only the names that the error log mentions.

namespace gpuctx::detail {

struct Prelude {
  std::string text;
  /// Whether to pass -default-device, which treats code without an execution space as device code.
  bool defaultDevice = false;

  bool operator==(const Prelude&) const = default;
};

/// Returns the prelude that fixes the errors in the logs of the failed compilations.
Prelude preludeFor(std::string_view logs);
/// Returns every declaration that a prelude can contain, for the cache key.
std::string fullPreludeText();

/// Returns true if the log has errors that are caused by host code, which no prelude can fix.
bool mentionsHostCode(std::string_view log);

}  // namespace gpuctx::detail
