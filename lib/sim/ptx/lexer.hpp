#pragma once

#include <string>
#include <string_view>

#include "type.hpp"

namespace gpuctx::sim::ptx {

/// Splits PTX into tokens: names (with their dots, as in `ld.global.f32`), directives, numbers, strings and
/// single punctuation marks. Its errors are thrown as `Error`.
class Lexer {
 public:
  explicit Lexer(std::string_view text) : rest_(text) { advance(); }

  bool atEnd() const { return token_.empty(); }
  std::string_view peek() const { return token_; }
  bool atDirective() const { return token_.starts_with('.'); }
  bool atNumber() const;

  std::string_view next();
  /// Consumes the token if it is next.
  bool accept(std::string_view token);
  void expect(std::string_view token);
  std::string_view name();
  /// The bits of a literal. A floating-point literal is converted to `type`.
  Word literal(Type type = {});
  /// A size or a count, which must be below 2^31.
  unsigned count();
  /// The sum of any following terms, such as `+8` or `+-4`.
  Word offset();

  void skipLine();
  /// Consumes all up to and including the semicolon, and returns it without that.
  std::string_view statement();
  /// Consumes a pair of braces, and returns it with its contents.
  std::string_view braces();

  [[noreturn]] void fail(std::string_view expected) const;

 private:
  void advance();

  std::string_view token_;
  std::string_view rest_;
};

}  // namespace gpuctx::sim::ptx
