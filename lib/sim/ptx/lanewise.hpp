#pragma once

#include <type_traits>
#include <utility>

#include "warp.hpp"

namespace gpuctx::sim::ptx {

/// Sets the first operand to `operation` of the `count` operands after it, in each active lane.
template <std::size_t count, class Operation>
void computeLanes(Warp& warp, const Instruction& instruction, Operation operation) {
  [&]<std::size_t... i>(std::index_sequence<i...>) {
    [[maybe_unused]] const std::array<const Word*, count> sources{
        warp.read(instruction.operands[i + 1]).data()...};
    Lanes& result = warp.write(instruction.operands[0]);
    if (warp.active != ~Mask{0}) {
      for (const unsigned lane : LanesIn{warp.active}) result[lane] = operation(sources[i][lane]...);
      return;
    }
    Lanes all;  // no source can overlap this, so the compiler can vectorize the loop
    for (unsigned lane = 0; lane < warpLanes; ++lane) all[lane] = operation(sources[i][lane]...);
    result = all;
  }(std::make_index_sequence<count>());
}

/// How many `Argument`s a function takes after those in `First`.
template <class Function, class Argument, class... First>
consteval std::size_t arity() {
  if constexpr (std::is_invocable_v<Function, First...>) {
    return 0;
  } else {
    return 1 + arity<Function, Argument, First..., Argument>();
  }
}

/// The handler for `Word operation(Type, Word...)`.
template <auto operation>
void lanewise(Warp& warp, const Instruction& instruction) {
  computeLanes<arity<decltype(operation), Word, Type>()>(
      warp, instruction,
      [type = instruction.type](auto... values) -> Word { return operation(type, values...); });
}

inline void doNothing(Warp& /*warp*/, const Instruction& /*instruction*/) {}

}  // namespace gpuctx::sim::ptx
