#include "module.hpp"

#include <algorithm>
#include <charconv>

namespace gpuctx::sim::ptx {
namespace {

std::vector<Variable> parseParameters(Lexer& lexer) {
  std::vector<Variable> parameters;
  if (!lexer.accept("(") || lexer.accept(")")) return parameters;
  do {
    parameters.push_back(Variable::parse(lexer));
  } while (lexer.accept(","));
  lexer.expect(")");
  return parameters;
}

/// Parses a directive between a function's parameters and its body, such as `.maxntid 128, 1, 1`.
void parseTuningDirective(Lexer& lexer, Definition& function) {
  const std::string_view directive = lexer.next();
  if (directive == ".pragma") lexer.statement();
  std::array<unsigned, 3> values{1, 1, 1};
  for (unsigned& value : values) {
    if (!lexer.atNumber()) break;
    value = lexer.count();
    lexer.accept(",");
  }
  if (directive == ".reqntid") function.requiredBlock = values;
  if (directive == ".reqntid" || directive == ".maxntid")
    function.maxThreads = std::min(function.maxThreads, Word{values[0]} * values[1] * values[2]);
  if (directive == ".explicitcluster" || directive == ".reqnctapercluster") function.needsClusters = true;
}

template <class T>
const T* findInUnit(const std::multimap<std::string_view, const T*>& symbols, std::string_view name,
                    int unit) {
  const auto [first, last] = symbols.equal_range(name);
  const auto own = std::find_if(first, last, [&](const auto& entry) { return entry.second->unit == unit; });
  return own != last ? own->second : first != last ? first->second : nullptr;
}

}  // namespace

void Module::add(std::string text) {
  const auto unit = static_cast<int>(texts_.size());
  Lexer lexer(texts_.emplace_back(std::move(text)));
  if (lexer.peek() != ".version") lexer.fail("'.version'");
  while (!lexer.atEnd()) {
    const bool isExtern = lexer.accept(".extern");
    const bool isWeak = lexer.accept(".weak") || lexer.accept(".common");
    lexer.accept(".visible");
    if (lexer.peek() == ".entry" || lexer.peek() == ".func") {
      parseFunction(lexer, unit);
    } else if (Variable::spaceNamed(lexer.peek())) {
      Variable variable = Variable::parse(lexer);
      lexer.expect(";");
      variable.unit = unit;
      const bool isDynamicShared = variable.space == Space::shared && variable.bytes == 0;
      if ((isExtern && !isDynamicShared) || (isWeak && findVariable(variable.name))) continue;
      const Variable& added = variables.emplace_back(std::move(variable));
      variablesByName_.emplace(added.name, &added);
    } else if (lexer.accept(".target")) {
      const std::string_view target = lexer.peek();
      if (!target.starts_with("sm_")) lexer.fail("an architecture");
      std::from_chars(target.data() + 3, target.data() + target.size(), architecture);
      lexer.skipLine();
    } else if (lexer.accept(".file")) {
      const unsigned number = lexer.count();
      if (lexer.peek().size() < 2) lexer.fail("a file name");
      sourceFiles[{unit, number}] = lexer.peek().substr(1, lexer.peek().size() - 2);
      lexer.skipLine();
    } else if (lexer.accept(".section")) {
      lexer.next();
      lexer.braces();
    } else if (lexer.accept(".address_size")) {
      lexer.expect("64");
    } else if (lexer.accept(".version")) {
      lexer.next();
    } else if (lexer.accept(".pragma") || lexer.accept(".alias")) {
      lexer.statement();
    } else {
      lexer.fail("a declaration");
    }
  }
}

void Module::parseFunction(Lexer& lexer, int unit) {
  Definition function;
  function.isKernel = lexer.next() == ".entry";
  function.unit = unit;
  function.address = windowOf(Space::function) + functions.size();
  function.results = parseParameters(lexer);
  function.name = lexer.name();
  function.parameters = parseParameters(lexer);
  while (lexer.atDirective()) parseTuningDirective(lexer, function);
  if (lexer.accept(";")) return;
  function.body = lexer.braces();
  const Definition& added = functions.emplace_back(std::move(function));
  functionsByName_.emplace(added.name, &added);
}

const Variable* Module::findVariable(std::string_view name, int unit) const {
  return findInUnit(variablesByName_, name, unit);
}

const Definition* Module::findFunction(std::string_view name, int unit) const {
  return findInUnit(functionsByName_, name, unit);
}

}  // namespace gpuctx::sim::ptx
