#pragma once

#include <optional>

#include "sim/memory.hpp"
#include "sim/ptx/kernel.hpp"

namespace gpuctx::sim {

class LoadedModule;

/// A kernel of a module in one context.
struct LoadedKernel {
  /// Ends the program if the module has no PTX.
  const ptx::Kernel& requireCode() const;
  int maxThreadsPerBlock() const;
  std::size_t staticSharedBytes() const { return code ? code->staticSharedBytes : 0; }
  void setMaxDynamicSharedBytes(int bytes);
  /// How many of its blocks fit on an SM. Registers are not taken into account.
  int blocksPerSM(std::size_t threads, std::size_t dynamicSharedBytes) const;

  LoadedModule& module;
  const char* name;  ///< as reports show it; valid until the process ends
  std::optional<ptx::Kernel> code = {};
  std::size_t maxDynamicSharedBytes = 0;
};

/// A module in one context, which has its own copy of the module's variables.
class LoadedModule : public ContextObject, public std::enable_shared_from_this<LoadedModule> {
 public:
  using Variables = std::map<std::pair<int, std::string>, std::shared_ptr<Allocation>>;

  /// `code` is null for a module that has only machine code. All contexts share the `managed` variables.
  LoadedModule(Context& owner, std::shared_ptr<const ptx::Module> code,
               std::shared_ptr<Variables> managed = std::make_shared<Variables>());

  /// These fail with cudaErrorSymbolNotFound if the PTX has no such name.
  LoadedKernel& kernel(const std::string& name);
  Allocation& variable(const std::string& name);
  /// Frees its variables.
  void unload();

 private:
  /// Allocates and initializes a variable at its first use.
  Allocation& storageOf(const ptx::Variable& variable);

  std::shared_ptr<const ptx::Module> code_;
  std::shared_ptr<Variables> managed_;
  Variables variables_;
  std::map<std::string, LoadedKernel> kernels_;
};

}  // namespace gpuctx::sim
