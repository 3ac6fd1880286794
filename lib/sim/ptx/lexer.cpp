#include "lexer.hpp"

#include <algorithm>
#include <charconv>

#include "error.hpp"

namespace gpuctx::sim::ptx {
namespace {

bool isDigit(char c) { return c >= '0' && c <= '9'; }

bool isNameCharacter(char c) {
  return isDigit(c) || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_' || c == '$' || c == '%';
}

/// The position after the first `mark` from `start` on, or the end.
std::size_t positionAfter(std::string_view text, std::string_view mark, std::size_t start) {
  const std::size_t found = text.find(mark, start);
  return found == std::string_view::npos ? text.size() : found + mark.size();
}

std::size_t tokenLength(std::string_view text) {
  if (text[0] == '"') return positionAfter(text, "\"", 1);
  if (!isNameCharacter(text[0]) && text[0] != '.') return 1;
  bool isDecimalFraction = false;
  std::size_t end = 1;
  for (; end < text.size(); ++end) {
    const char c = text[end];
    if (c == '.' && text[0] != '.') {
      isDecimalFraction = isDigit(text[0]);
    } else if (c == ':' && text.substr(end).starts_with("::")) {
      ++end;
    } else if (!isNameCharacter(c)) {
      const bool isExponentSign =
          isDecimalFraction && (c == '-' || c == '+') && (text[end - 1] | 0x20) == 'e';
      if (!isExponentSign) break;
    }
  }
  return end;
}

template <class T, class... Base>
std::optional<T> parseNumber(std::string_view text, Base... base) {
  T value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value, base...);
  return error == std::errc{} && end == text.data() + text.size() ? std::optional(value) : std::nullopt;
}

std::optional<Word> parseInteger(std::string_view text) {
  if (text.ends_with('U')) text.remove_suffix(1);
  if (text.size() < 2 || text[0] != '0') return parseNumber<Word>(text, 10);
  if (isDigit(text[1])) return parseNumber<Word>(text, 8);
  const int letter = text[1] | 0x20;
  if (letter != 'x' && letter != 'b') return std::nullopt;
  return parseNumber<Word>(text.substr(2), letter == 'x' ? 16 : 2);
}

}  // namespace

void Lexer::advance() {
  for (;;) {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size()));
    if (!rest_.starts_with("//") && !rest_.starts_with("/*")) break;
    rest_.remove_prefix(positionAfter(rest_, rest_[1] == '/' ? "\n" : "*/", 2));
  }
  token_ = rest_.substr(0, rest_.empty() ? 0 : tokenLength(rest_));
  rest_.remove_prefix(token_.size());
}

bool Lexer::atNumber() const { return !atEnd() && (isDigit(token_[0]) || token_ == "-"); }

std::string_view Lexer::next() {
  if (atEnd()) fail("more text");
  const std::string_view token = token_;
  advance();
  return token;
}

bool Lexer::accept(std::string_view token) {
  if (token_ != token) return false;
  advance();
  return true;
}

void Lexer::expect(std::string_view token) {
  if (!accept(token)) fail("'" + std::string(token) + "'");
}

std::string_view Lexer::name() {
  if (atEnd() || atNumber() || !isNameCharacter(token_[0])) fail("a name");
  return next();
}

Word Lexer::literal(Type type) {
  const bool negative = accept("-");
  if (const auto integer = parseInteger(token_)) {
    advance();
    return negative ? -*integer : *integer;
  }
  const int letter = token_.size() > 2 && token_[0] == '0' ? token_[1] | 0x20 : 0;
  const Type written{Type::Kind::floating, letter == 'f' ? 32U : 64U};
  std::optional<Word> bits;
  if (letter == 'f' || letter == 'd') {
    bits = parseNumber<Word>(token_.substr(2), 16);
  } else if (const auto decimal = atNumber() ? parseNumber<double>(token_) : std::nullopt) {
    bits = written.fromDouble(*decimal);
  }
  if (!bits) fail("a number");
  advance();
  const Word value = *bits ^ static_cast<Word>(negative) << (written.bits - 1);
  return type.isFloat() && type.bits != written.bits ? type.fromDouble(written.toDouble(value)) : value;
}

unsigned Lexer::count() {
  const auto value = parseInteger(token_);
  if (!value || *value >> 31) fail("a count below 2^31");
  advance();
  return static_cast<unsigned>(*value);
}

Word Lexer::offset() {
  Word sum = 0;
  while (accept("+") || token_ == "-") sum += literal();
  return sum;
}

void Lexer::skipLine() {
  rest_.remove_prefix(positionAfter(rest_, "\n", 0));
  advance();
}

std::string_view Lexer::statement() {
  const char* begin = token_.data();
  while (token_ != ";") next();
  return {begin, static_cast<std::size_t>(next().data() - begin)};
}

std::string_view Lexer::braces() {
  const char* begin = token_.data();
  expect("{");
  for (int depth = 1;;) {
    const std::string_view token = next();
    depth += (token == "{") - (token == "}");
    if (depth == 0) return {begin, token.data() + 1};
  }
}

void Lexer::fail(std::string_view expected) const {
  throw Error("expected " + std::string(expected) + " but found " +
              (atEnd() ? "the end" : "'" + std::string(token_.substr(0, 60)) + "'"));
}

}  // namespace gpuctx::sim::ptx
