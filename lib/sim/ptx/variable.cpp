#include "variable.hpp"

#include <algorithm>
#include <cstring>

namespace gpuctx::sim::ptx {
namespace {

constexpr std::size_t maxVariableBytes = std::size_t{1} << 40;

/// Parses a number, `name`, `generic(name)+4` or `0xFF00(generic(name))`.
void parseElement(Lexer& lexer, Type type, Variable& variable) {
  const std::size_t offset = variable.initialValue.size();
  variable.initialValue.resize(offset + type.bytes());
  const unsigned bytes = std::min(type.bytes(), 8U);
  unsigned shift = 0;
  const bool startsWithNumber = lexer.atNumber();
  if (startsWithNumber) {
    const Word value = lexer.literal(type);
    if (!lexer.accept("(")) {
      std::memcpy(&variable.initialValue[offset], &value, bytes);
      return;
    }
    shift = std::countr_zero(value) % 64;
  }
  const bool isGeneric = lexer.accept("generic");
  if (isGeneric) lexer.expect("(");
  const std::string_view symbol = lexer.name();
  if (isGeneric) lexer.expect(")");
  variable.relocations.push_back({offset, bytes, symbol, lexer.offset(), shift});
  if (startsWithNumber) lexer.expect(")");
}

void parseInitializer(Lexer& lexer, Type type, Variable& variable) {
  int depth = 0;
  do {
    while (lexer.accept("{")) ++depth;
    if (lexer.peek() != "}") parseElement(lexer, type, variable);
    while (depth > 0 && lexer.accept("}")) --depth;
  } while (depth > 0 && lexer.accept(","));
  if (depth > 0) lexer.fail("'}'");
  if (variable.bytes == 0) variable.bytes = variable.initialValue.size();
  if (variable.initialValue.size() > variable.bytes) lexer.fail("an initializer that fits the variable");
}

}  // namespace

std::optional<Space> Variable::spaceNamed(std::string_view directive) {
  if (directive == ".global") return Space::global;
  if (directive == ".const") return Space::constant;
  if (directive == ".shared") return Space::shared;
  if (directive == ".local") return Space::local;
  if (directive == ".param") return Space::parameter;
  return std::nullopt;
}

Variable Variable::parse(Lexer& lexer) {
  Variable variable;
  const auto space = spaceNamed(lexer.peek());
  if (!space) lexer.fail("a state space");
  lexer.next();
  variable.space = *space;
  Type type;
  std::size_t vectorSize = 1;
  bool describesPointee = false;
  while (lexer.atDirective()) {
    const std::string_view directive = lexer.next();
    if (directive == ".align") {
      const unsigned alignment = lexer.count();
      if (!std::has_single_bit(alignment)) lexer.fail("an alignment that is a power of 2");
      if (!describesPointee) variable.alignment = alignment;
    } else if (directive == ".attribute") {
      for (const char* token : {"(", ".managed", ")"}) lexer.expect(token);
      variable.isManaged = true;
    } else if (directive == ".v2" || directive == ".v4") {
      vectorSize = directive[2] - '0';
    } else if (directive == ".ptr" || spaceNamed(directive)) {
      describesPointee = true;
    } else if (directive == ".texref" || directive == ".surfref" || directive == ".samplerref") {
      type = {Type::Kind::untyped, 64};
    } else {
      type = Type::named(directive.substr(1)).value_or(Type{});
    }
  }
  if (type.bytes() == 0) lexer.fail("a type before the name");
  variable.name = lexer.name();
  variable.bytes = type.bytes() * vectorSize;
  variable.alignment = std::max(variable.alignment, variable.bytes);
  while (lexer.accept("[")) {
    const Word length = lexer.peek() == "]" ? 0 : lexer.literal();
    if (length > 0 && variable.bytes > maxVariableBytes / length) lexer.fail("a smaller array");
    variable.bytes *= length;
    lexer.expect("]");
  }
  if (lexer.accept("=")) parseInitializer(lexer, type, variable);
  return variable;
}

}  // namespace gpuctx::sim::ptx
