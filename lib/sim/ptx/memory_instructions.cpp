// Loads, stores, atomics and fences. Memory is sequentially consistent here; ordering matters only to the
// race check.

#include <atomic>
#include <cmath>

#include "addressing.hpp"
#include "grid.hpp"
#include "lanewise.hpp"
#include "opcode.hpp"

namespace gpuctx::sim::ptx {
namespace {

Scope scopeOf(const Instruction& instruction) {
  if (instruction.has("sys") || instruction.has("volatile")) return Scope::system;
  return instruction.has("cta") || instruction.has("cluster") ? Scope::block : Scope::gpu;
}

Pointers locateOperand(Warp& warp, const Instruction& instruction, const Operand& address, bool reads,
                       bool writes) {
  const bool acquires = instruction.has("acquire") || instruction.has("acq_rel");
  const bool releases = instruction.has("release") || instruction.has("acq_rel");
  const bool isAtomic =
      (reads && writes) || acquires || releases || instruction.has("relaxed") || instruction.has("volatile");
  const std::size_t bytes = std::size_t{std::max(instruction.type.bytes(), 1U)} * instruction.vectorSize;
  return locate(warp, warp.active, instruction.space, addressesOf(warp, address),
                {bytes, reads, writes, isAtomic ? scopeOf(instruction) : Scope::none, acquires, releases},
                bytes);
}

/// A hash of the addresses and the values that a warp has read. See Note [Polling].
Word observe(const Warp& warp, const Pointers& pointers, std::size_t bytes) {
  Word hash = warp.path().pc;
  for (const unsigned lane : LanesIn{warp.active}) {
    hash = (hash + reinterpret_cast<Word>(pointers[lane])) * 0x9e3779b97f4a7c15;
    for (std::size_t offset = 0; offset < bytes; offset += 8)
      hash = (std::rotl(hash, 29) + loadWord(pointers[lane] + offset, bytes)) * 0x9e3779b97f4a7c15;
  }
  return hash;
}

/// Code that was compiled with -G uses generic addresses for its local variables.
bool isLocal(const Warp& warp, const Instruction& instruction, const Operand& address) {
  if (instruction.space != Space::generic) return instruction.space == Space::local;
  return spaceOf(warp.read(address)[*LanesIn{warp.active}] + address.offset) == Space::local;
}

void load(Warp& warp, const Instruction& instruction) {
  const Type type = instruction.type;
  const std::size_t bytes = type.bytes();
  const Operand& address = instruction.operands[instruction.vectorSize];
  // An ordinary load of something new shows that a loop that seems to poll is working through its data.
  const bool mayEndPolling = warp.seemsToPoll() && !isLocal(warp, instruction, address);
  const Pointers from = locateOperand(warp, instruction, address, true, false);
  for (unsigned i = 0; i < instruction.vectorSize; ++i) {
    Lanes& result = warp.write(instruction.operands[i]);
    for (const unsigned lane : LanesIn{warp.active})
      result[lane] = type.extend(loadWord(from[lane] + i * bytes, bytes));
    for (const unsigned lane : LanesIn{bytes > 8 ? warp.active : 0})
      warp.upperHalf(instruction.operands[i])[lane] = loadWord(from[lane] + i * bytes + 8, 8);
  }
  const bool mayPoll = instruction.has("volatile") || instruction.has("relaxed") ||
                       instruction.has("acquire") || instruction.has("cv") || instruction.has("cg");
  if (mayPoll || mayEndPolling) warp.notePoll(observe(warp, from, bytes * instruction.vectorSize));
}

/// A kernel's parameter that is read by its name has the same value in all lanes.
void loadParameter(Warp& warp, const Instruction& instruction) {
  const Operand& address = instruction.operands[1];
  const std::vector<std::byte>& parameters = warp.grid.launch.parameters;
  const Word offset = warp.read(address)[0] + address.offset;
  const std::size_t bytes = instruction.type.bytes();
  if (address.space != Space::parameter || offset >= parameters.size() || offset + bytes > parameters.size())
    return load(warp, instruction);
  computeLanes<0>(warp, instruction,
                  [value = instruction.type.extend(loadWord(&parameters[offset], bytes))] { return value; });
}

void store(Warp& warp, const Instruction& instruction) {
  const std::size_t bytes = instruction.type.bytes();
  const Pointers to = locateOperand(warp, instruction, instruction.operands[0], false, true);
  Word changed = 0;
  for (unsigned i = 0; i < instruction.vectorSize; ++i) {
    const Lanes& values = warp.read(instruction.operands[i + 1]);
    for (const unsigned lane : LanesIn{warp.active}) {
      changed |= loadWord(to[lane] + i * bytes, bytes) ^ values[lane];
      storeWord(to[lane] + i * bytes, bytes, values[lane]);
    }
    for (const unsigned lane : LanesIn{bytes > 8 ? warp.active : 0})
      storeWord(to[lane] + i * bytes + 8, 8, warp.upperHalf(instruction.operands[i + 1])[lane]);
  }
  if (instruction.type.truncate(changed) && !isLocal(warp, instruction, instruction.operands[0]))
    warp.noteMemoryChanged();
}

/// Computes the new value of an atomic's location. Only `cas` has a third operand.
using Update = Word (*)(const Instruction&, Word old, Word b, Word c);

/// A real atomic, because the host's threads may use the location too.
template <class T>
bool compareAndSwap(std::byte* location, Word expected, Word desired) {
  auto old = static_cast<T>(expected);
  return std::atomic_ref(*reinterpret_cast<T*>(location))
      .compare_exchange_strong(old, static_cast<T>(desired));
}

/// `atom`, and `red`, which has no result.
void updateAtomically(Warp& warp, const Instruction& instruction, Update update) {
  const auto& operands = instruction.operands;
  const unsigned results = operands[0].kind == Operand::Kind::address ? 0 : instruction.vectorSize;
  const std::size_t bytes = instruction.type.bytes();
  const auto swap = bytes == 2   ? compareAndSwap<std::uint16_t>
                    : bytes == 4 ? compareAndSwap<std::uint32_t>
                                 : compareAndSwap<Word>;
  const Pointers locations = locateOperand(warp, instruction, operands[results], true, true);
  bool changed = false;
  for (const unsigned lane : LanesIn{warp.active}) {
    for (unsigned i = 0; i < instruction.vectorSize; ++i) {
      std::byte* location = locations[lane] + i * bytes;
      Word old = 0;
      Word next = 0;
      do {
        old = loadWord(location, bytes);
        next = update(instruction, old, warp.read(operands[results + 1 + i])[lane],
                      warp.read(operands.back())[lane]);
      } while (!swap(location, old, next));
      changed |= instruction.type.truncate(next) != old;
      if (results > 0) warp.write(operands[i])[lane] = old;
    }
  }
  changed ? warp.noteMemoryChanged() : warp.notePoll(observe(warp, locations, bytes));
}

template <Update update>
void atomic(Warp& warp, const Instruction& instruction) {
  updateAtomically(warp, instruction, update);
}

Word atomicSum(const Instruction& instruction, Word old, Word b, Word /*c*/) {
  const Type type = instruction.type;
  if (!type.isFloat()) return old + b;
  if (type.bits == 64) return std::bit_cast<Word>(std::bit_cast<double>(old) + std::bit_cast<double>(b));
  // In global memory, the addition of floats flushes subnormal numbers to zero.
  const bool flushes = type.bits == 32 && instruction.space != Space::shared;
  const auto flush = [&](double x) { return flushes && std::abs(x) < 0x1p-126 ? std::copysign(0.0, x) : x; };
  Word sum = 0;
  for (unsigned shift = 0; shift < type.bits * type.elements; shift += type.bits)
    sum |= type.fromDouble(flush(flush(type.toDouble(old >> shift)) + flush(type.toDouble(b >> shift))))
           << shift;
  return sum;
}

Word atomicExtreme(const Instruction& instruction, Word old, Word b, Word /*c*/) {
  return instruction.type.less(old, b) == instruction.has("max") ? b : old;
}

Word atomicLogic(const Instruction& instruction, Word old, Word b, Word /*c*/) {
  return instruction.has("and") ? old & b : instruction.has("or") ? old | b : old ^ b;
}

Word atomicIncrement(const Instruction& instruction, Word old, Word b, Word /*c*/) {
  return instruction.type.less(old, b) ? old + 1 : 0;
}

Word atomicDecrement(const Instruction& instruction, Word old, Word b, Word /*c*/) {
  return old == 0 || instruction.type.less(b, old) ? b : old - 1;
}

Word atomicExchange(const Instruction& /*instruction*/, Word /*old*/, Word b, Word /*c*/) { return b; }

Word atomicCompareAndSwap(const Instruction& instruction, Word old, Word b, Word c) {
  return old == instruction.type.truncate(b) ? c : old;
}

void fence(Warp& warp, const Instruction& instruction) {
  warp.block.globalMemory->fence(scopeOf(instruction), !instruction.has("release"),
                                 !instruction.has("acquire"));
  // A fence makes the compiler load again, so a loop with one may poll with ordinary loads.
  warp.notePoll(warp.path().pc);
}

}  // namespace

std::span<const Opcode> memoryInstructions() {
  constexpr std::string_view stored = "b8 b16 b32 b64 b128 s8 s16 s32 s64 u8 u16 u32 u64 f32 f64";
  constexpr std::string_view summed = "s32 u32 u64 f16 f16x2 bf16 bf16x2 f32 f64";
  constexpr std::string_view ordered = "s32 s64 u32 u64";
  constexpr std::string_view scalar = "$space $order $cache";
  constexpr std::string_view vector = "$space $order $cache v2 v4 v8";
  constexpr std::string_view atomics = "$space $order noftz";
  static constexpr auto rows = std::to_array<Opcode>({
      {"ld.param", "ra", "b32 b64 s32 s64 u32 u64 f32 f64", "", loadParameter},
      {"ld", "ra", stored, scalar, load},
      {"ld", "Ra", stored, vector, load},
      {"ld.L2::cache_hint", "ras", stored, scalar, load},
      {"ld.L2::cache_hint", "Ras", stored, vector, load},
      {"ldu", "ra", stored, scalar, load},
      {"ldu", "Ra", stored, vector, load},
      {"st", "as", stored, scalar, store},
      {"st", "aS", stored, vector, store},
      {"st.L2::cache_hint", "ass", stored, scalar, store},
      {"st.L2::cache_hint", "aSs", stored, vector, store},
      {"atom.add", "ras", summed, atomics, atomic<atomicSum>},
      {"atom.add", "RaS", summed, "global $order noftz v2 v4", atomic<atomicSum>},
      {"atom.min", "ras", ordered, atomics, atomic<atomicExtreme>},
      {"atom.max", "ras", ordered, atomics, atomic<atomicExtreme>},
      {"atom.and", "ras", "b32 b64", atomics, atomic<atomicLogic>},
      {"atom.or", "ras", "b32 b64", atomics, atomic<atomicLogic>},
      {"atom.xor", "ras", "b32 b64", atomics, atomic<atomicLogic>},
      {"atom.inc", "ras", "u32", atomics, atomic<atomicIncrement>},
      {"atom.dec", "ras", "u32", atomics, atomic<atomicDecrement>},
      {"atom.exch", "ras", "b32 b64", atomics, atomic<atomicExchange>},
      {"atom.cas", "rass", "b16 b32 b64", atomics, atomic<atomicCompareAndSwap>},
      {"red.add", "as", summed, atomics, atomic<atomicSum>},
      {"red.min", "as", ordered, atomics, atomic<atomicExtreme>},
      {"red.max", "as", ordered, atomics, atomic<atomicExtreme>},
      {"red.and", "as", "b32 b64", atomics, atomic<atomicLogic>},
      {"red.or", "as", "b32 b64", atomics, atomic<atomicLogic>},
      {"red.xor", "as", "b32 b64", atomics, atomic<atomicLogic>},
      {"red.inc", "as", "u32", atomics, atomic<atomicIncrement>},
      {"red.dec", "as", "u32", atomics, atomic<atomicDecrement>},
      {"fence", "", "", "$order sc", fence},
      {"membar", "", "", "cta gl sys", fence},
      {"fence.proxy", "", "", "alias async global $shared", doNothing},
      {"fence.mbarrier_init", "", "", "$order", doNothing},
      {"prefetch", "a", "", "$space $cache L1 L2", doNothing},
      {"prefetchu", "a", "", "L1", doNothing},
  });
  return rows;
}

}  // namespace gpuctx::sim::ptx
