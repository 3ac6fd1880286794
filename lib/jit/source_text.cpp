#include "jit/source_text.hpp"

#include <algorithm>
#include <cctype>
#include <filesystem>

#include "core/errors.hpp"

namespace gpuctx::detail {
namespace {

constexpr auto npos = std::string_view::npos;

/// Converts to UTF-8. The bytes must begin with a byte-order mark.
std::string fromUtf16(std::string_view bytes, std::string_view name) try {
  if (bytes.size() % 2 != 0) throwInvalid("'{}' is marked as UTF-16, but its size is odd", name);
  const std::size_t high = bytes[0] == '\xFE' ? 0 : 1;
  const auto byte = [&](std::size_t i) { return static_cast<unsigned char>(bytes[i]); };
  std::u16string units;
  for (std::size_t i = 2; i < bytes.size(); i += 2)
    units += static_cast<char16_t>(byte(i + high) << 8 | byte(i + 1 - high));
  // This is the only conversion in the standard library that is not deprecated.
  return std::filesystem::path(units).string();
} catch (const std::filesystem::filesystem_error&) {
  throwInvalid("'{}' is marked as UTF-16, but is not valid UTF-16; save it as UTF-8", name);
}

bool isWordCharacter(char c) { return std::isalnum(static_cast<unsigned char>(c)) || c == '_'; }

/// Tokenizes C++ just well enough to distinguish directives from text in comments and string literals.
struct Lexer {
  std::string_view text;
  std::size_t at = 0;

  bool done() const { return at >= text.size(); }
  bool startsWith(std::string_view next) const { return !done() && text.substr(at).starts_with(next); }
  void skipPast(std::string_view end) { at = std::min(text.size(), text.find(end, at)) + end.size(); }

  /// Advances to the next unescaped `quote` or to the end of the line.
  void skipUntil(char quote) {
    while (!done() && text[at] != '\n' && text[at] != quote) at += text[at] == '\\' ? 2 : 1;
  }

  /// Skips whitespace and comments within one logical line.
  void skipSpace() {
    while (!done()) {
      if (startsWith("/*")) {
        at += 2;
        skipPast("*/");
      } else if (startsWith("//")) {
        while (!done() && text[at] != '\n') at += startsWith("\\\n") ? 2 : 1;
      } else if (startsWith("\\\n")) {
        at += 2;
      } else if (text[at] != '\n' && std::isspace(static_cast<unsigned char>(text[at]))) {
        ++at;
      } else {
        return;
      }
    }
  }

  /// Returns the next identifier, number, literal or single character, or an empty view at the end.
  std::string_view token() {
    skipSpace();
    if (done()) return {};
    const std::size_t begin = at++;
    const char first = text[begin];
    if (first == '"' || first == '\'') {
      skipUntil(first);
      at += startsWith({&first, 1}) ? 1 : 0;
    } else if (isWordCharacter(first)) {
      const bool number = std::isdigit(static_cast<unsigned char>(first));
      while (!done() && (isWordCharacter(text[at]) || (number && text[at] == '\''))) ++at;
      const std::string_view word = text.substr(begin, at - begin);
      if (startsWith("\"") &&
          (word == "R" || word == "u8R" || word == "uR" || word == "UR" || word == "LR")) {
        const std::string_view after = text.substr(at + 1, 17);
        skipPast(fmt::format("){}\"", after.substr(0, after.find('('))));
      }
    }
    return text.substr(begin, at - begin);
  }

  void readHeaderName(Includes& includes) {
    skipSpace();
    const std::size_t end = startsWith("\"")  ? text.find_first_of("\"\n", at + 1)
                            : startsWith("<") ? text.find_first_of(">\n", at + 1)
                                              : npos;
    if (end == npos || text[end] == '\n') {
      includes.computed = true;
      return;
    }
    includes.names.push_back({at, end + 1 - at});
    at = end + 1;
  }
};

}  // namespace

std::string normalizeText(std::string bytes, std::string_view name) {
  if (bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF")) bytes = fromUtf16(bytes, name);
  if (bytes.starts_with("\xEF\xBB\xBF")) bytes.erase(0, 3);
  if (bytes.ends_with('\x1A')) bytes.pop_back();  // the DOS end-of-file character
  if (const std::size_t zero = bytes.find('\0'); zero != npos)
    throwInvalid("'{}' is not text: byte {} is 0; save it as UTF-8", name, zero);
  std::size_t size = 0;
  for (std::size_t i = 0; i < bytes.size(); ++i) {
    if (bytes[i] != '\r' || bytes[i + 1] != '\n') bytes[size++] = bytes[i] == '\r' ? '\n' : bytes[i];
  }
  bytes.resize(size);
  return bytes;
}

Includes findIncludes(std::string_view text) {
  Includes includes;
  Lexer lexer{text};
  std::string_view last = "\n";
  for (bool directive = false; !lexer.done();) {
    const std::string_view token = lexer.token();
    if (directive && token == "include") lexer.readHeaderName(includes);
    if (token == "(" && last == "__has_include") lexer.readHeaderName(includes);
    if ((directive && token == "include_next") || token == "__has_include_next") includes.computed = true;
    directive = token == "#" && last == "\n";
    last = token;
  }
  return includes;
}

}  // namespace gpuctx::detail
