#include "decoder.hpp"

#include <charconv>

#include "error.hpp"
#include "opcode.hpp"

namespace gpuctx::sim::ptx {
namespace {

/// What CUDA allows a thread.
constexpr std::size_t maxFrameBytes = std::size_t{512} << 10;
/// The shared memory that the driver sets aside for cooperative groups.
constexpr std::size_t reservedSharedBytes = 1024;

void executeUnsupported(Warp& /*warp*/, const Instruction& instruction) {
  std::string text;
  for (const char c : instruction.text.substr(0, 200)) {
    const bool isSpace = c == ' ' || c == '\t' || c == '\n';
    if (!isSpace || !text.ends_with(' ')) text += isSpace ? ' ' : c;
  }
  throw Error("the instruction '" + text + "' is not simulated");
}

Operand asVariable(Operand operand, Space space) {
  operand.kind = Operand::Kind::variable;
  operand.space = space;
  return operand;
}

}  // namespace

Decoder::Decoder(Kernel& kernel, Function& function, const Kernel::AddressOf& addressOf)
    : kernel_(kernel), function_(function), definition_(*function.definition), addressOf_(addressOf) {
  function_.constants.resize(dynamicSharedSlot + 1);
}

void Decoder::decode() {
  declareParameters();
  readBody();
  statements_.push_back({scope_, "ret", 0, 0});
  for (const Statement& statement : statements_) {
    Instruction& instruction = function_.code.emplace_back();
    instruction.text = statement.text;
    instruction.sourceFile = statement.sourceFile;
    instruction.sourceLine = statement.sourceLine;
    scope_ = statement.scope;
    try {
      decodeInstruction(instruction);
    } catch (const Error&) {
      instruction.execute = executeUnsupported;
    }
  }
}

void Decoder::declareParameters() {
  for (const Variable& result : definition_.results)
    function_.results.push_back({declare(result).offset, result.bytes});
  for (const Variable& parameter : definition_.parameters) {
    if (!definition_.isKernel) {
      function_.parameters.push_back({declare(parameter).offset, parameter.bytes});
      continue;
    }
    const std::size_t offset = alignUp(kernel_.parameterBytes, parameter.alignment);
    kernel_.parameterBytes = offset + parameter.bytes;
    function_.parameters.push_back({offset, parameter.bytes});
    scope_->symbols[parameter.name] = asVariable(constant(offset), Space::parameter);
  }
}

void Decoder::readBody() {
  unsigned sourceFile = 0;
  unsigned sourceLine = 0;
  for (Lexer lexer(definition_.body); !lexer.atEnd();) {
    Lexer ahead = lexer;
    const std::string_view first = ahead.next();
    if (lexer.accept("{")) {
      scope_ = &scopes_.emplace_back(scope_);
    } else if (scope_->parent && lexer.accept("}")) {
      scope_ = scope_->parent;
    } else if (lexer.accept(".loc")) {
      sourceFile = lexer.count();
      sourceLine = lexer.count();
      lexer.skipLine();
    } else if (lexer.accept(".reg")) {
      declareRegisters(lexer);
    } else if (Variable::spaceNamed(first)) {
      declare(Variable::parse(lexer));
      lexer.expect(";");
    } else if (first == ".pragma" || first == ".callprototype" || first == ".calltargets" || first == ";") {
      lexer.statement();
    } else if (!ahead.accept(":")) {
      statements_.push_back({scope_, lexer.statement(), sourceFile, sourceLine});
    } else if (lexer = ahead; lexer.accept(".branchtargets")) {
      do {
        scope_->branchTargets[first].push_back(lexer.name());
      } while (lexer.accept(","));
    } else {
      scope_->symbols[first] = {.kind = Operand::Kind::label,
                                .slot = static_cast<unsigned>(statements_.size())};
    }
  }
}

void Decoder::declareRegisters(Lexer& lexer) {
  const auto type = Type::named(lexer.next().substr(1));
  if (!type) lexer.fail("a register of a scalar type");
  do {
    Scope::Registers& registers = scope_->registers[lexer.name()];
    registers = {0, type->bits > 64 ? 2U : 1U};
    if (lexer.accept("<")) {
      registers.count = lexer.count();
      lexer.expect(">");
    }
  } while (lexer.accept(","));
  lexer.expect(";");
}

/// The parameters of calls are in the frame too, so they are local variables.
Operand Decoder::declare(const Variable& variable) {
  Operand& operand = scope_->symbols[variable.name];
  if (variable.space == Space::shared)
    return operand = sharedVariable(variable.name, variable.bytes, variable.alignment);
  if (variable.space < Space::shared) throw Error("a global variable is declared inside a function");
  const std::size_t offset = alignUp(function_.frameBytes, variable.alignment);
  function_.frameBytes = offset + variable.bytes;
  if (function_.frameBytes > maxFrameBytes) throw Error("a function has more than 512 KiB of local memory");
  return operand = asVariable({.slot = Operand::frameAddressSlot, .offset = offset}, Space::local);
}

void Decoder::decodeInstruction(Instruction& instruction) {
  Lexer lexer(instruction.text);
  if (lexer.accept("@")) {
    const Operand guard = decodeScalar(lexer, {});
    if (guard.kind != Operand::Kind::reg) lexer.fail("a predicate");
    instruction.guard = guard;
  }
  std::string opcode(lexer.name());
  while (lexer.atDirective()) opcode += lexer.next();
  parseOpcode(opcode, instruction);
  if (opcode == "call" || opcode == "call.uni") return decodeCall(lexer, instruction);

  std::string kinds;
  while (!lexer.atEnd()) {
    if (!kinds.empty()) lexer.expect(",");
    const std::size_t before = instruction.operands.size();
    kinds += decodeOperand(lexer, instruction);
    if (kinds.back() != 'R' && kinds.back() != 'S') continue;
    const auto elements = static_cast<unsigned>(instruction.operands.size() - before);
    if (opcode.starts_with("mov")) instruction.vectorSize = elements;
    if (elements != instruction.vectorSize) lexer.fail("as many elements as the opcode says");
  }
  if (instruction.vectorSize > 1 && kinds.find_first_of("RS") == std::string::npos) lexer.fail("a vector");
  Handler& handler = handlers_[opcode + ' ' + kinds];
  instruction.execute = handler = handler ? handler : findHandler(opcode, kinds);
  const bool orders = opcode.starts_with("fence") || opcode.starts_with("membar") ||
                      instruction.has("acquire") || instruction.has("release") || instruction.has("acq_rel");
  if (orders && !instruction.has("cta")) kernel_.synchronizes = true;
}

/// The operands of a call are its results, then its target, then its arguments.
void Decoder::decodeCall(Lexer& lexer, Instruction& instruction) {
  const auto decodeList = [&] {
    while (!lexer.accept(")")) {
      instruction.operands.push_back(resolve(lexer.name()));
      if (instruction.operands.back().space != Space::local) lexer.fail("a .param variable");
      lexer.accept(",");
    }
    lexer.accept(",");
  };
  if (lexer.accept("(")) decodeList();
  instruction.vectorSize = static_cast<unsigned>(instruction.operands.size());
  instruction.operands.emplace_back();
  const std::string_view name = lexer.name();
  if (lexer.accept(",") && lexer.accept("(")) decodeList();

  const Definition* callee = kernel_.module.findFunction(name, definition_.unit);
  instruction.execute =
      callee ? nullptr : findSystemCall(name, instruction.operands.size() - instruction.vectorSize - 1);
  if (instruction.execute) return;
  const Operand target = instruction.operands[instruction.vectorSize] = resolve(name);
  instruction.execute = findHandler("call", std::string(1, static_cast<char>(target.kind)));
  for (const Definition& candidate : kernel_.module.functions) {
    if (!candidate.isKernel && (!callee || callee == &candidate)) kernel_.undecoded_.push_back(&candidate);
  }
}

char Decoder::decodeOperand(Lexer& lexer, Instruction& instruction) {
  auto& operands = instruction.operands;
  if (lexer.accept("{")) {
    char kind = 'R';
    do {
      const Operand& element = operands.emplace_back(decodeScalar(lexer, instruction.type));
      if (element.kind == Operand::Kind::constant) kind = 'S';
      if (element.kind != Operand::Kind::constant && element.kind != Operand::Kind::reg)
        lexer.fail("a register");
    } while (lexer.accept(","));
    lexer.expect("}");
    return kind;
  }
  for (Scope* scope = scope_; scope; scope = scope->parent) {
    if (!scope->branchTargets.contains(lexer.peek())) continue;
    for (const std::string_view label : scope->branchTargets[lexer.next()]) {
      if (operands.emplace_back(resolve(label)).kind != Operand::Kind::label) lexer.fail("labels");
    }
    return 'l';
  }
  operands.push_back(lexer.accept("[") ? decodeAddress(lexer, instruction)
                                       : decodeScalar(lexer, instruction.sourceType));
  if (lexer.accept("|")) {
    instruction.secondResult = resolve(lexer.name());
    if (instruction.secondResult.kind != Operand::Kind::reg) lexer.fail("a predicate");
  }
  return static_cast<char>(operands.back().kind);
}

Operand Decoder::decodeScalar(Lexer& lexer, Type type) {
  if (lexer.atNumber()) return constant(lexer.literal(type) + lexer.offset());
  const bool negated = lexer.accept("!");
  Operand operand = resolve(lexer.name());
  operand.negated = negated;
  if (operand.kind == Operand::Kind::variable) operand.offset += lexer.offset();
  return operand;
}

Operand Decoder::decodeAddress(Lexer& lexer, Instruction& instruction) {
  Operand operand = decodeScalar(lexer, {});
  if (operand.kind == Operand::Kind::label || operand.kind == Operand::Kind::special)
    lexer.fail("an address");
  operand.kind = Operand::Kind::address;
  operand.offset += lexer.offset();
  lexer.expect("]");
  if (instruction.space == Space::generic) operand.offset += windowOf(operand.space);
  if (instruction.space == Space::parameter && (operand.space == Space::local || !definition_.isKernel))
    instruction.space = Space::local;
  return operand;
}

Operand Decoder::resolve(std::string_view name) {
  if (name == "_") return {};
  const std::string_view stem = name.substr(0, name.find_last_not_of("0123456789") + 1);
  unsigned number = ~0U;
  std::from_chars(name.data() + stem.size(), name.data() + name.size(), number);
  for (Scope* scope = scope_; scope; scope = scope->parent) {
    if (const auto found = scope->symbols.find(name); found != scope->symbols.end()) return found->second;
    // A register gets its slot at its first use, because compilers declare many that they do not use.
    for (const std::string_view key : {name, stem}) {
      const auto found = scope->registers.find(key);
      if (found == scope->registers.end() || (key != name && number >= found->second.count)) continue;
      const Operand operand = scope->symbols[name] = {.slot = function_.registerCount};
      function_.registerCount += found->second.slotsEach;
      return operand;
    }
  }
  if (const auto special = findSpecialRegister(name))
    return {.kind = Operand::Kind::special, .slot = *special};
  if (name == "WARP_SZ") return constant(warpLanes);
  if (name == "%reserved_smem_offset_1") return sharedVariable(name, reservedSharedBytes, 16);
  if (const Definition* function = kernel_.module.findFunction(name, definition_.unit))
    return constant(function->address);
  const Variable* variable = kernel_.module.findVariable(name, definition_.unit);
  if (!variable || variable->space > Space::shared) throw Error("a name is not declared");
  if (variable->space == Space::shared) return sharedVariable(name, variable->bytes, variable->alignment);
  return asVariable(constant(addressOf_(*variable)), variable->space);
}

Operand Decoder::constant(Word value) {
  const auto [entry, isNew] =
      constantSlots_.emplace(value, static_cast<unsigned>(function_.constants.size()));
  if (isNew) function_.constants.emplace_back().fill(value);
  return {.kind = Operand::Kind::constant, .inConstants = true, .slot = entry->second};
}

Operand Decoder::sharedVariable(std::string_view name, std::size_t bytes, std::size_t alignment) {
  if (bytes == 0) return asVariable({.inConstants = true, .slot = dynamicSharedSlot}, Space::shared);
  const auto [entry, isNew] =
      kernel_.sharedOffsets_.emplace(name, alignUp(kernel_.staticSharedBytes, alignment));
  if (isNew) kernel_.staticSharedBytes = entry->second + bytes;
  return asVariable(constant(entry->second), Space::shared);
}

}  // namespace gpuctx::sim::ptx
