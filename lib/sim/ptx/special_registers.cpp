// The read-only registers, such as the thread's index and the clocks.

#include "grid.hpp"
#include "opcode.hpp"

namespace gpuctx::sim::ptx {
namespace {

struct SpecialRegister {
  std::string_view name;
  /// The value in a lane. `argument` is the axis, or the warp's time for a clock.
  Word (*read)(const Warp& warp, unsigned lane, Word argument);
  bool isClock = false;
};

using W = const Warp&;

/// Those with the axes .x, .y and .z come first.
constexpr std::size_t registersWithAxes = 4;
// clang-format off
constexpr auto specialRegisters = std::to_array<SpecialRegister>({
    {"%tid", [](W w, unsigned lane, Word axis) -> Word {
       return w.grid.launch.threadIndex(w.index * warpLanes + lane)[axis];
     }},
    {"%ntid", [](W w, unsigned, Word axis) -> Word { return w.grid.launch.blockSize[axis]; }},
    {"%ctaid", [](W w, unsigned, Word axis) -> Word { return w.block.index[axis]; }},
    {"%nctaid", [](W w, unsigned, Word axis) -> Word { return w.grid.launch.gridSize[axis]; }},
    {"%laneid", [](W, unsigned lane, Word) -> Word { return lane; }},
    {"%warpid", [](W w, unsigned, Word) -> Word { return w.index; }},
    {"%smid", [](W w, unsigned, Word) -> Word { return w.block.sm; }},
    {"%nsmid", [](W w, unsigned, Word) -> Word { return w.grid.launch.firstSm + w.grid.launch.smCount; }},
    {"%lanemask_eq", [](W, unsigned lane, Word) -> Word { return maskOf(lane); }},
    {"%lanemask_lt", [](W, unsigned lane, Word) { return lowBits(lane); }},
    {"%lanemask_le", [](W, unsigned lane, Word) { return lowBits(lane + 1); }},
    {"%lanemask_gt", [](W, unsigned lane, Word) { return ~lowBits(lane + 1); }},
    {"%lanemask_ge", [](W, unsigned lane, Word) { return ~lowBits(lane); }},
    {"%dynamic_smem_size", [](W w, unsigned, Word) -> Word { return w.grid.launch.dynamicSharedBytes; }},
    {"%total_smem_size", [](W w, unsigned, Word) -> Word { return w.block.sharedMemory.size(); }},
    {"%envreg1", [](W w, unsigned, Word) { return w.grid.launch.cooperativeWorkspace >> 32; }},
    {"%envreg2", [](W w, unsigned, Word) { return w.grid.launch.cooperativeWorkspace; }},
    {"%clock", [](W, unsigned, Word time) { return time; }, true},
    {"%clock64", [](W, unsigned, Word time) { return time; }, true},
    {"%globaltimer", [](W, unsigned, Word time) { return time; }, true},
    {"%globaltimer_lo", [](W, unsigned, Word time) { return time; }, true},
    {"%globaltimer_hi", [](W, unsigned, Word time) { return time >> 32; }, true},
});
// clang-format on

}  // namespace

/// The number is three times the row, plus the axis.
std::optional<unsigned> findSpecialRegister(std::string_view name) {
  const bool hasAxis = name.ends_with(".x") || name.ends_with(".y") || name.ends_with(".z");
  const auto* row = std::ranges::find(specialRegisters, name.substr(0, name.size() - (hasAxis ? 2 : 0)),
                                      &SpecialRegister::name);
  const auto index = static_cast<unsigned>(row - specialRegisters.begin());
  if (row == specialRegisters.end() || hasAxis != (index < registersWithAxes)) return std::nullopt;
  return 3 * index + (hasAxis ? name.back() - 'x' : 0);
}

void readSpecialRegister(Warp& warp, const Instruction& instruction) {
  const unsigned number = instruction.operands[1].slot;
  const SpecialRegister& special = specialRegisters[number / 3];
  const Word argument = special.isClock ? warp.readClock() : number % 3;
  Lanes& result = warp.write(instruction.operands[0]);
  for (const unsigned lane : LanesIn{warp.active}) result[lane] = special.read(warp, lane, argument);
}

}  // namespace gpuctx::sim::ptx
