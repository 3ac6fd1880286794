#include "loaded_module.hpp"

#include <cxxabi.h>
#include <cstring>

#include "sim/ptx/error.hpp"
#include "sim/report.hpp"
#include "sim/scheduler.hpp"

namespace gpuctx::sim {
namespace {

constexpr std::size_t defaultSharedBytes = std::size_t{48} << 10;
constexpr std::size_t maxNameLength = 200;
constexpr const char* adviceForNoPtx =
    "has no PTX, and machine code cannot be simulated; compile it with nvcc -arch=sm_XX or "
    "-gencode arch=compute_XX,code=compute_XX, or load NVRTC's PTX instead of its cubin";

/// The name as in the source, without its return type and parameters.
std::string readableName(const std::string& symbol) {
  if (!symbol.starts_with("_Z")) return symbol;
  const std::unique_ptr<char, void (*)(void*)> demangled(
      abi::__cxa_demangle(symbol.c_str(), nullptr, nullptr, nullptr), std::free);
  std::string name = demangled ? demangled.get() : symbol;
  constexpr std::string_view anonymous = "(anonymous namespace)::";
  for (std::size_t at = 0; (at = name.find(anonymous)) != std::string::npos;)
    name.erase(at, anonymous.size());
  for (int depth = 0; !name.empty() && (depth > 0 || name.back() == ')'); name.pop_back())
    depth += (name.back() == ')') - (name.back() == '(');
  if (name.starts_with("void ")) name.erase(0, 5);
  return name.size() > maxNameLength ? name.substr(0, maxNameLength) + "..." : name;
}

const char* permanentCopy(const std::string& text) {
  static auto& all = *new std::set<std::string>;
  return all.insert(text).first->c_str();
}

}  // namespace

const ptx::Kernel& LoadedKernel::requireCode() const {
  if (!code) reportAndExit(fmt::format("{} {}", name, adviceForNoPtx));
  return *code;
}

int LoadedKernel::maxThreadsPerBlock() const {
  return code ? static_cast<int>(code->entry().definition->maxThreads) : 1024;
}

void LoadedKernel::setMaxDynamicSharedBytes(int bytes) {
  require(bytes >= 0 && bytes + staticSharedBytes() <= module.context->gpu().model->maxSharedBytesPerBlock());
  maxDynamicSharedBytes = bytes;
}

int LoadedKernel::blocksPerSM(std::size_t threads, std::size_t dynamicSharedBytes) const {
  const Model& model = *module.context->gpu().model;
  require(threads > 0);
  if (std::cmp_greater(threads, maxThreadsPerBlock()) || dynamicSharedBytes > maxDynamicSharedBytes) return 0;
  const std::size_t sharedBytes = staticSharedBytes() + dynamicSharedBytes + model.reservedSharedBytes();
  return std::min({model.blocksPerSM(),
                   model.threadsPerSM / static_cast<int>(ptx::alignUp(threads, ptx::warpLanes)),
                   static_cast<int>(model.sharedBytesPerSM() / std::max<std::size_t>(sharedBytes, 1))});
}

LoadedModule::LoadedModule(Context& owner, std::shared_ptr<const ptx::Module> code,
                           std::shared_ptr<Variables> managed)
    : ContextObject(owner), code_(std::move(code)), managed_(std::move(managed)) {}

LoadedKernel& LoadedModule::kernel(const std::string& name) {
  if (const auto found = kernels_.find(name); found != kernels_.end()) return found->second;
  LoadedKernel kernel{*this, permanentCopy("kernel " + readableName(name))};
  if (code_) {
    const ptx::Definition* definition = code_->findFunction(name);
    require(definition && definition->isKernel, cudaErrorSymbolNotFound);
    try {
      kernel.code.emplace(*code_, *definition, [&](const ptx::Variable& variable) {
        return reinterpret_cast<ptx::Word>(storageOf(variable).base);
      });
    } catch (const ptx::Error& error) {
      reportAndExit(
          fmt::format("{}: its PTX cannot be read: {}; test it on a GPU", kernel.name, error.what()));
    }
  }
  require(kernel.staticSharedBytes() <= context->gpu().model->maxSharedBytesPerBlock(), cudaErrorInvalidPtx);
  kernel.maxDynamicSharedBytes =
      defaultSharedBytes - std::min(defaultSharedBytes, kernel.staticSharedBytes());
  return kernels_.emplace(name, std::move(kernel)).first->second;
}

Allocation& LoadedModule::variable(const std::string& name) {
  if (!code_)
    reportAndExit(fmt::format("the module of the variable {} {}", readableName(name), adviceForNoPtx));
  const ptx::Variable* variable = code_->findVariable(name);
  require(variable && variable->space < ptx::Space::shared, cudaErrorSymbolNotFound);
  return storageOf(*variable);
}

Allocation& LoadedModule::storageOf(const ptx::Variable& variable) {
  std::shared_ptr<Allocation>& storage =
      (variable.isManaged ? *managed_ : variables_)[{variable.unit, std::string(variable.name)}];
  if (storage) return *storage;
  storage = allocate(*context, variable.isManaged ? MemoryKind::managed : MemoryKind::device,
                     std::max<std::size_t>(variable.bytes, 1));
  auto* bytes = static_cast<std::byte*>(storage->base);
  std::fill(std::ranges::copy(variable.initialValue, bytes).out, bytes + variable.bytes, std::byte{0});
  for (const ptx::Variable::Relocation& relocation : variable.relocations) {
    const ptx::Variable* target = code_->findVariable(relocation.symbol, variable.unit);
    const ptx::Definition* function = code_->findFunction(relocation.symbol, variable.unit);
    // A table of virtual functions may name one that is never defined.
    const ptx::Word address = target     ? reinterpret_cast<ptx::Word>(storageOf(*target).base)
                              : function ? function->address
                                         : 0;
    const ptx::Word value = (address + relocation.addend) >> relocation.shift;
    std::memcpy(bytes + relocation.offset, &value, relocation.bytes);
  }
  return *storage;
}

void LoadedModule::unload() {
  if (!variables_.empty() || !managed_->empty()) wait(pendingIn(*context));
  for (const Variables* variables : {&variables_, managed_.get()}) {
    for (const auto& [name, storage] : *variables) {
      if (storage && !storage->freed) release(storage);
    }
  }
}

}  // namespace gpuctx::sim
