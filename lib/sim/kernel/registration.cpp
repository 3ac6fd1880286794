// The calls by which the code that nvcc generates registers its fat binaries, kernels and variables at
// start-up.

#include "registration.hpp"

#include <cuda_runtime_api.h>

#include "fat_binary.hpp"
#include "sim/ptx/error.hpp"
#include "sim/report.hpp"

namespace gpuctx::sim {
namespace {

/// What nvcc passes to __cudaRegisterFatBinary. Its header, fatbinary_section.h, comes only with nvcc.
struct FatBinaryWrapper {
  static constexpr int linkedVersion = 2;

  int magic;
  int version;
  const void* data;
  const void* const* linkerInputs;  ///< in the linked version only; the list ends with null
};

/// A registered fat binary. It is unpacked and parsed when it is first used.
class RegisteredBinary {
 public:
  explicit RegisteredBinary(const FatBinaryWrapper& wrapper) : wrapper_(wrapper) {}

  LoadedModule& inCurrentContext() {
    Context& context = currentContext();
    std::shared_ptr<LoadedModule>& module = loaded_[&context];
    if (!module || !module->alive())
      module = std::make_shared<LoadedModule>(context, codeFor(*context.gpu().model), managed_);
    return *module;
  }

  std::map<std::string, void**> managedPointers;  ///< by the name of the variable

 private:
  std::shared_ptr<const ptx::Module> codeFor(const Model& model) {
    std::vector<FatBinary> units{FatBinary(wrapper_.data)};
    // The device linker's output has no PTX, but it lists its inputs, which do.
    if (wrapper_.version == FatBinaryWrapper::linkedVersion) {
      for (const auto* unit = wrapper_.linkerInputs; *unit; ++unit) units.emplace_back(*unit);
    }
    require(std::ranges::any_of(units, [&](const FatBinary& unit) { return unit.runsOn(model); }),
            cudaErrorNoKernelImageForDevice);
    std::vector<int> architectures;
    architectures.reserve(units.size());
    for (const FatBinary& unit : units) architectures.push_back(unit.ptxArchitectureFor(model));
    std::shared_ptr<ptx::Module>& code = parsed_[architectures];
    if (code) return code;
    for (std::size_t i = 0; i < units.size(); ++i) {
      if (architectures[i] == 0) continue;
      if (!code) code = std::make_shared<ptx::Module>();
      try {
        code->add(units[i].ptx(architectures[i]));
      } catch (const ptx::Error& error) {
        reportAndExit(fmt::format("the program's PTX cannot be read: {}; test it on a GPU", error.what()));
      }
    }
    return code;
  }

  const FatBinaryWrapper& wrapper_;
  std::map<std::vector<int>, std::shared_ptr<ptx::Module>> parsed_;
  std::map<const Context*, std::shared_ptr<LoadedModule>> loaded_;
  std::shared_ptr<LoadedModule::Variables> managed_ = std::make_shared<LoadedModule::Variables>();
};

struct RegisteredSymbol {
  RegisteredBinary* binary;
  std::string name;
  bool isKernel;
};

/// By host address.
std::map<const void*, RegisteredSymbol>& registeredSymbols() {
  static auto& symbols = *new std::map<const void*, RegisteredSymbol>;
  return symbols;
}

RegisteredBinary* binaryOf(void** handle) { return reinterpret_cast<RegisteredBinary*>(handle); }

void registerSymbol(void** handle, const void* hostAddress, const char* name, bool isKernel) {
  if (isForkedChild()) return;
  const std::lock_guard lock(stateLock());
  registeredSymbols().try_emplace(hostAddress, binaryOf(handle), name, isKernel);
}

const RegisteredSymbol& symbolAt(const void* hostAddress, bool isKernel) {
  const auto found = registeredSymbols().find(hostAddress);
  require(found != registeredSymbols().end() && found->second.isKernel == isKernel,
          isKernel ? cudaErrorInvalidDeviceFunction : cudaErrorInvalidSymbol);
  return found->second;
}

}  // namespace

LoadedKernel& registeredKernel(const void* function) {
  const RegisteredSymbol& symbol = symbolAt(function, true);
  return symbol.binary->inCurrentContext().kernel(symbol.name);
}

Allocation& registeredVariable(const void* symbol) {
  const RegisteredSymbol& found = symbolAt(symbol, false);
  return found.binary->inCurrentContext().variable(found.name);
}

// NOLINTBEGIN(bugprone-reserved-identifier)
extern "C" {

void** __cudaRegisterFatBinary(void* wrapper) {
  return reinterpret_cast<void**>(new RegisteredBinary(*static_cast<const FatBinaryWrapper*>(wrapper)));
}

void __cudaRegisterFatBinaryEnd(void** /*handle*/) {}

void __cudaUnregisterFatBinary(void** handle) {
  if (isForkedChild()) return;
  const std::lock_guard lock(stateLock());
  std::erase_if(registeredSymbols(),
                [&](const auto& entry) { return entry.second.binary == binaryOf(handle); });
  delete binaryOf(handle);
}

// The next three have further parameters, which are not needed.

void __cudaRegisterFunction(void** handle, const char* hostFunction, char* /*deviceFunction*/,
                            const char* name) {
  registerSymbol(handle, hostFunction, name, true);
}

void __cudaRegisterVar(void** handle, char* hostVariable, char* /*deviceAddress*/, const char* name) {
  registerSymbol(handle, hostVariable, name, false);
}

void __cudaRegisterManagedVar(void** handle, void** hostPointer, char* /*deviceAddress*/, const char* name) {
  binaryOf(handle)->managedPointers[name] = hostPointer;
}

/// The host calls this before it first uses a managed variable.
char __cudaInitModule(void** handle) {
  RegisteredBinary& binary = *binaryOf(handle);
  return static_cast<char>(cudaSuccess == runtimeCall([&] {
                             for (const auto& [name, pointer] : binary.managedPointers) {
                               *pointer = binary.inCurrentContext().variable(name).base;
                               registeredSymbols().try_emplace(*pointer, &binary, name, false);
                             }
                           }));
}
}
// NOLINTEND(bugprone-reserved-identifier)

}  // namespace gpuctx::sim

cudaError_t cudaGetSymbolAddress(void** address, const void* symbol) {
  return gpuctx::sim::runtimeCall([&] { *address = gpuctx::sim::registeredVariable(symbol).base; });
}

cudaError_t cudaGetSymbolSize(size_t* bytes, const void* symbol) {
  return gpuctx::sim::runtimeCall([&] { *bytes = gpuctx::sim::registeredVariable(symbol).bytes; });
}
