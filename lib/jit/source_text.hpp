#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace gpuctx::detail {

/// The text as NVRTC takes it: UTF-8 with no byte-order mark, and lines that end in LF. `name` is for errors.
std::string cleanText(std::string bytes, std::string_view name);

/// Where the name of a header stands in a text, with its quotes or angle brackets.
struct HeaderName {
  std::size_t offset;
  std::size_t size;
};

struct Includes {
  /// Those of each `#include` and `__has_include`, in every branch of an `#if`.
  std::vector<HeaderName> names;
  /// Whether only the preprocessor can tell some of them, as in `#include MACRO`.
  bool computed = false;
};

Includes findIncludes(std::string_view text);

}  // namespace gpuctx::detail
