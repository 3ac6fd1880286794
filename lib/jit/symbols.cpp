#include "jit/symbols.hpp"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <unordered_map>

#include "core/errors.hpp"
#include "core/text.hpp"

namespace gpuctx::detail {
namespace {

bool isNameCharacter(char c) { return std::isalnum(static_cast<unsigned char>(c)) || c == '_' || c == '$'; }

/// Removes the first token from the text, and returns it.
std::string_view nextToken(std::string_view& text, std::string_view separators) {
  text.remove_prefix(std::min(text.size(), text.find_first_not_of(separators)));
  const std::string_view token = text.substr(0, text.find_first_of(separators));
  text.remove_prefix(token.size());
  return token;
}

std::size_t leadingNumber(std::string_view text) {
  std::size_t number = 0;
  std::from_chars(text.begin(), text.end(), number);
  return number;
}

/// Returns the name and the type in a line such as ".param .align 8 .b8 name[16],".
std::pair<std::string_view, ArgumentType> parseDeclaration(std::string_view line) {
  ArgumentType type{};
  std::string_view word;
  while (!(word = nextToken(line, " \t,;()")).empty()) {
    if (!word.starts_with('.') && !std::isdigit(static_cast<unsigned char>(word[0]))) break;
    const std::size_t bits = word.size() > 2 && word[0] == '.' ? leadingNumber(word.substr(2)) : 0;
    if (bits == 0) continue;
    type = {bits / 8, word[1] == 'f'   ? ArgumentType::floating
                      : word[1] == 'b' ? ArgumentType::other
                                       : ArgumentType::integral};
  }
  const std::string_view name = nextToken(word, "[");
  if (!word.empty()) type.bytes *= leadingNumber(word.substr(1));
  return {name, type};
}

/// PTX declares pointers as integers, so this reads them from the C++ signature. It does nothing if a
/// parameter's type contains a comma or a parenthesis.
void readPointerTypes(Symbol& kernel) {
  const std::string signature = kernel.signature();
  if (!signature.ends_with(')')) return;
  std::string_view list = std::string_view(signature).substr(signature.find('(') + 1);
  if (std::ranges::count(list, ',') + 1 != std::ssize(kernel.parameters) || list.contains('(')) return;
  for (ArgumentType& parameter : kernel.parameters) {
    const std::string type = normalizeSpaces(nextToken(list, ",)"));
    if (type == "long" || type == "long long") parameter.use = ArgumentType::number;
    if (type.ends_with('*')) parameter.use = ArgumentType::pointer;
    if (type == "float*" || type == "float const*") parameter.use = ArgumentType::floatPointer;
    if (type == "double*" || type == "double const*") parameter.use = ArgumentType::doublePointer;
  }
}

/// Returns true for the compiler's own tables and strings, and for the constants of libcu++.
bool isInternal(std::string_view name) {
  return name.starts_with('$') || name.starts_with("__") || name.starts_with("_ZN4cuda") ||
         name.starts_with("_ZN15__cccl") || name.contains("4cuda3std");
}

}  // namespace

Symbols::Symbols(std::string_view ptx) {
  bool inParameters = false;
  while (!ptx.empty()) {
    std::string_view line = nextToken(ptx, "\n");
    if (inParameters && line.starts_with("\t.param ")) {
      kernels.back().parameters.push_back(parseDeclaration(line).second);
      continue;
    }
    inParameters = false;
    if (!line.starts_with('.')) continue;
    std::string_view word = nextToken(line, " \t");
    if (word == ".visible" || word == ".weak") word = nextToken(line, " \t");
    const std::string name(parseDeclaration(line).first);
    inParameters = word == ".entry";
    if (inParameters) kernels.push_back({name});
    if ((word == ".global" || word == ".const") && !isInternal(name)) variables.push_back({name});
  }
  std::ranges::for_each(kernels, readPointerTypes);
}

std::string Symbol::signature() const {
  // A plain name such as "f" would be demangled as a type.
  std::string text = mangled.starts_with("_Z") ? demangled(mangled.c_str()) : mangled;
  constexpr std::string_view anonymous = "(anonymous namespace)::";
  for (std::size_t at = 0; (at = text.find(anonymous)) != text.npos;) text.erase(at, anonymous.size());
  if (text.starts_with("_INTERNAL_")) text.erase(0, text.find("::") + 2);
  return text.substr(text.starts_with("void ") ? 5 : 0);
}

const Symbol& findSymbol(const std::vector<Symbol>& symbols, std::string_view name, const char* kind,
                         std::string_view source) {
  if (const auto exact = std::ranges::find(symbols, name, &Symbol::mangled); exact != symbols.end())
    return *exact;
  const std::string wanted = normalizeSpaces(name.substr(name.starts_with("::") ? 2 : 0));
  std::vector<const Symbol*> found;
  for (const Symbol& symbol : symbols) {
    const std::string signature = normalizeSpaces(symbol.signature());
    if (signature == wanted || signature.starts_with(wanted + '(')) found.push_back(&symbol);
  }
  if (found.size() == 1) return *found[0];

  constexpr std::size_t maxListed = 20;
  std::vector<std::string> listed;
  for (std::size_t i = 0; i < std::min(maxListed, found.empty() ? symbols.size() : found.size()); ++i)
    listed.push_back((found.empty() ? symbols[i] : *found[i]).signature());
  if (!found.empty())
    throwInvalid("{} has several {}s named '{}'; ask for one of: {}", source, kind, name,
                 fmt::join(listed, "; "));
  if (listed.empty()) listed.emplace_back("none, or only templates");
  if (symbols.size() > maxListed) listed.emplace_back("...");
  throwInvalid("{} has no {} named '{}'; it has: {}", source, kind, name, fmt::join(listed, "; "));
}

const Symbol* findUsedVariable(const Symbols& symbols, std::string_view ptx, const Symbol& kernel) {
  std::unordered_map<std::string_view, std::pair<const Symbol*, int>> mentions;
  for (const Symbol& variable : symbols.variables) mentions[variable.mangled] = {&variable, 0};
  constexpr std::string_view separators = " \t\n,;()[]{}+=";
  while (!mentions.empty() && !ptx.empty()) {
    const std::string_view word = nextToken(ptx, separators);
    // Another kernel's declaration ends at a semicolon, and its body at a brace that starts a line.
    if (word == ".entry" && nextToken(ptx, separators) != kernel.mangled && ptx.find('{') < ptx.find(';'))
      ptx.remove_prefix(std::min(ptx.size(), ptx.find("\n}")));
    const auto found = mentions.find(word);
    if (found != mentions.end() && ++found->second.second > 1) return found->second.first;
  }
  return nullptr;
}

std::string normalizeSpaces(std::string_view name) {
  std::string result;
  for (std::string_view word; !(word = nextToken(name, " \t\r\n")).empty(); result += word) {
    if (!result.empty() && isNameCharacter(result.back()) && isNameCharacter(word[0])) result += ' ';
  }
  return result;
}

}  // namespace gpuctx::detail
