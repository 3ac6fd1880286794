// Modules can be loaded and asked about, so that code for a wrong architecture or device shows. Their kernels
// cannot be launched.

#include <cuda.h>
#include <elf.h>
#include <cstring>
#include <string_view>

#include "context.hpp"
#include "report.hpp"

using namespace gpuctx::sim;

namespace {

auto& modules = *new Registry<ContextObject, CUmodule>("module");

/// A function's handle is its module's.
const ContextObject& moduleAt(const void* handle) {
  const ContextObject& module = *modules.at(handle);
  module.requireAlive("module");
  if (module.context != &currentContext()) reportAndFail("a module is used while another GPU is current");
  return module;
}

bool runsOn(const Model& model, const char* image) {
  const int own = 10 * model.major + model.minor;
  if (std::strncmp(image, ELFMAG, SELFMAG) != 0) {
    constexpr std::string_view directive = ".target sm_";
    const char* target =
        std::strstr(image, directive.data());  // NOLINT(bugprone-suspicious-stringview-data-usage)
    return target && std::strtol(target + directive.size(), nullptr, 10) <= own;
  }
  Elf64_Ehdr header{};
  std::memcpy(&header, image, sizeof header);
  const auto built = static_cast<int>(header.e_flags >> (header.e_ident[EI_ABIVERSION] >= 8 ? 8 : 0) & 0xFF);
  return built / 10 == model.major && built <= own;
}

}  // namespace

CUresult cuModuleLoadData(CUmodule* module, const void* image) {
  return driverCall([&] {
    require(!contextStack().empty(), cudaErrorDeviceUninitialized);
    Context& context = currentContext();
    require(runsOn(*context.gpu().model, static_cast<const char*>(image)), cudaErrorNoKernelImageForDevice);
    *module = modules.add(std::make_shared<ContextObject>(context));
  });
}

CUresult cuModuleUnload(CUmodule module) {
  return driverCall([&] {
    moduleAt(module);
    modules.remove(module);
  });
}

CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char* /*name*/) {
  return driverCall([&] {
    moduleAt(module);
    *function = reinterpret_cast<CUfunction>(module);
  });
}

CUresult cuFuncGetAttribute(int* value, CUfunction_attribute attribute, CUfunction function) {
  return driverCall([&] {
    moduleAt(function);
    *value = attribute == CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK           ? 1024
             : attribute == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES ? 48 << 10
                                                                            : 0;
  });
}
