#pragma once

#include <vector>

#include "lexer.hpp"
#include "space.hpp"

namespace gpuctx::sim::ptx {

/// The declaration of a variable or a parameter.
struct Variable {
  /// A part of the initializer that is the address of a variable or a function.
  struct Relocation {
    std::size_t offset;
    unsigned bytes;
    std::string_view symbol;
    Word addend;
    unsigned shift;  ///< in a packed struct, each byte of an address is stored separately
  };

  /// The space that a directive such as `.shared` declares variables in.
  static std::optional<Space> spaceNamed(std::string_view directive);
  /// Parses from the space directive up to the end of the initializer.
  static Variable parse(Lexer& lexer);

  std::string_view name;
  Space space = Space::global;
  std::size_t bytes = 0;  ///< 0 for dynamic shared memory
  std::size_t alignment = 1;
  bool isManaged = false;
  int unit = 0;                         ///< the index of its translation unit in the module
  std::vector<std::byte> initialValue;  ///< the bytes after these are zero
  std::vector<Relocation> relocations;
};

}  // namespace gpuctx::sim::ptx
