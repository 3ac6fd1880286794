#pragma once

#include "lanes.hpp"

// Note [Addresses]
// A global or constant address is the host address of the simulated memory. A shared, local or parameter
// address is an offset. Its generic form is that offset in a window where no host memory can be.

namespace gpuctx::sim::ptx {

/// A state space. Only global and constant memory have no window.
enum class Space { generic, global, constant, shared, local, parameter, function };

constexpr Word firstWindow = Word{0xffff} << 48;

constexpr Word windowOf(Space space) {
  return space < Space::shared ? 0 : firstWindow | static_cast<Word>(space) << 32;
}

constexpr Space spaceOf(Word genericAddress) {
  const Word window = (genericAddress ^ firstWindow) >> 32;
  const bool inWindow =
      window >= static_cast<Word>(Space::shared) && window <= static_cast<Word>(Space::parameter);
  return inWindow ? static_cast<Space>(window) : Space::global;
}

constexpr Word alignUp(Word offset, Word alignment) {
  return (offset + alignment - 1) / alignment * alignment;
}

}  // namespace gpuctx::sim::ptx
