#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace gpuctx::detail {

/// Converts to UTF-8 with LF line endings and no byte-order mark. `name` is used in error messages.
std::string normalizeText(std::string bytes, std::string_view name);

/// The position of a header's name in a text, including its quotes or angle brackets.
struct HeaderName {
  std::size_t offset;
  std::size_t size;
};

struct Includes {
  /// The names in each `#include` and `__has_include`, in every branch of an `#if`.
  std::vector<HeaderName> names;
  /// True if some name is known only to the preprocessor, as in `#include MACRO`.
  bool computed = false;
};

Includes findIncludes(std::string_view text);

}  // namespace gpuctx::detail
