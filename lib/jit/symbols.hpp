#pragma once

#include <gpuctx/kernel.hpp>

#include <string>
#include <string_view>
#include <vector>

namespace gpuctx::detail {

struct Symbol {
  std::string mangled;
  std::vector<ArgumentType> parameters = {};  ///< Empty for a variable.

  /// Returns the demangled name, such as "optics::blur(float*, int)".
  std::string signature() const;
};

/// The kernels and variables of compiled code, parsed from its PTX.
struct Symbols {
  explicit Symbols(std::string_view ptx);

  std::vector<Symbol> kernels;
  std::vector<Symbol> variables;
};

/// Finds a symbol by name, signature or mangled name. `kind` and `source` are used in error messages.
const Symbol& findSymbol(const std::vector<Symbol>& symbols, std::string_view name, const char* kind,
                         std::string_view source);

/// Returns a user variable that the kernel may access, or null if there is none. A variable that a device
/// function or another variable refers to counts as accessed by all kernels.
const Symbol* findUsedVariable(const Symbols& symbols, std::string_view ptx, const Symbol& kernel);

/// Turns "scale< float >" into "scale<float>". One space is kept between two identifiers.
std::string normalizeSpaces(std::string_view name);

}  // namespace gpuctx::detail
