#include "opcode.hpp"

#include <map>
#include <string>

#include "error.hpp"
#include "variable.hpp"

namespace gpuctx::sim::ptx {
namespace {

using Words = std::vector<std::string_view>;

Words splitAt(std::string_view text, char separator) {
  Words words;
  while (!text.empty()) {
    words.push_back(text.substr(0, text.find(separator)));
    text.remove_prefix(std::min(text.size(), words.back().size() + 1));
  }
  return words;
}

bool listsWord(std::string_view list, std::string_view word) {
  static const auto& groups = *new std::map<std::string_view, std::string_view>{
      {"$round", "rn rz rm rp"},
      {"$compare", "eq ne lt le gt ge lo ls hi hs equ neu ltu leu gtu geu num nan"},
      {"$shared", "shared shared::cta shared::cluster"},
      {"$space", "global const local param param::entry param::func $shared"},
      {"$order", "weak volatile mmio relaxed acquire release acq_rel cta cluster gpu sys"},
      {"$cache",
       "ca cg cs lu cv wb wt nc L1::evict_normal L1::evict_unchanged L1::evict_first L1::evict_last "
       "L1::no_allocate L2::evict_normal L2::evict_first L2::evict_last L2::64B L2::128B L2::256B"},
  };
  return std::ranges::any_of(splitAt(list, ' '), [&](std::string_view entry) {
    return entry[0] == '$' ? listsWord(groups.at(entry), word) : entry == word;
  });
}

bool matches(const Opcode& row, const Words& words, std::string_view operandKinds) {
  const auto accepts = [](char wanted, char given) {
    return wanted == given || (wanted == 's' && (given == 'r' || given == 'c')) ||
           (wanted == 'S' && given == 'R');
  };
  if (!std::ranges::equal(row.operands, operandKinds, accepts)) return false;
  const Words required = splitAt(row.name, '.');
  const auto isPresent = [&](std::string_view word) { return std::ranges::contains(words, word); };
  const auto isAllowed = [&](std::string_view word) {
    return std::ranges::contains(required, word) ||
           listsWord(Type::named(word) ? row.types : row.modifiers, word);
  };
  const bool hasType = std::ranges::any_of(words, [](auto word) { return Type::named(word).has_value(); });
  return hasType != row.types.empty() && std::ranges::all_of(required, isPresent) &&
         std::ranges::all_of(words, isAllowed);
}

}  // namespace

void parseOpcode(std::string_view opcode, Instruction& instruction) {
  const Words words = splitAt(opcode, '.');
  for (const std::string_view word : std::span(words).subspan(1)) {
    if (const auto type = Type::named(word)) {
      if (instruction.type.bits == 0) instruction.type = *type;
      instruction.sourceType = *type;
    } else if (const auto space = Variable::spaceNamed("." + std::string(word.substr(0, word.find(':'))))) {
      if (instruction.space == Space::generic) instruction.space = *space;
    } else if (word == "v2" || word == "v4" || word == "v8") {
      instruction.vectorSize = word[1] - '0';
    } else if (const auto* found = std::ranges::find(testedModifiers, word); found != testedModifiers.end()) {
      instruction.modifiers |= Word{1} << (found - testedModifiers.begin());
    }
  }
}

Handler findHandler(std::string_view opcode, std::string_view operandKinds) {
  static const auto& table = *[] {
    auto* rows = new std::multimap<std::string_view, Opcode>;
    for (const auto part :
         {integerInstructions(), floatInstructions(), conversionInstructions(), memoryInstructions(),
          asyncCopyInstructions(), collectiveInstructions(), controlInstructions()}) {
      for (const Opcode& row : part) rows->emplace(row.name.substr(0, row.name.find('.')), row);
    }
    return rows;
  }();
  const Words words = splitAt(opcode, '.');
  for (auto [entry, last] = table.equal_range(words.at(0)); entry != last; ++entry) {
    if (matches(entry->second, words, operandKinds)) return entry->second.execute;
  }
  throw Error("no such instruction");
}

}  // namespace gpuctx::sim::ptx
