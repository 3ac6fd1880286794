#pragma once

#include <deque>
#include <map>

#include "variable.hpp"

namespace gpuctx::sim::ptx {

/// The definition of a kernel or a device function. Its body is decoded only when a kernel needs it.
struct Definition {
  std::string_view name;
  bool isKernel = false;
  int unit = 0;
  Word address = 0;  ///< the value of a pointer to it
  std::vector<Variable> results;
  std::vector<Variable> parameters;
  Word maxThreads = 1024;                   ///< in a block
  std::array<unsigned, 3> requiredBlock{};  ///< zeros if any shape is allowed
  bool needsClusters = false;
  std::string_view body;
};

/// The parsed PTX of one translation unit, or of several that are linked together.
class Module {
 public:
  /// Parses a translation unit, or throws `Error`.
  void add(std::string text);

  /// These prefer a definition in `unit` to one in another unit. They return null if there is none.
  const Variable* findVariable(std::string_view name, int unit = 0) const;
  const Definition* findFunction(std::string_view name, int unit = 0) const;

  std::deque<Variable> variables;
  std::deque<Definition> functions;
  std::map<std::pair<int, unsigned>, std::string_view> sourceFiles;  ///< by unit and `.file` number
  int architecture = 0;                                              ///< 90 for sm_90

 private:
  void parseFunction(Lexer& lexer, int unit);

  std::deque<std::string> texts_;
  std::multimap<std::string_view, const Variable*> variablesByName_;
  std::multimap<std::string_view, const Definition*> functionsByName_;
};

}  // namespace gpuctx::sim::ptx
