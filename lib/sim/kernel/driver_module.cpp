// The driver's modules and kernel launches.

#include <cuda.h>
#include <elf.h>
#include <cstring>

#include "fat_binary.hpp"
#include "kernel_launch.hpp"
#include "sim/ptx/error.hpp"
#include "sim/report.hpp"

using namespace gpuctx::sim;

namespace {

auto& modules = *new Registry<LoadedModule, CUmodule>("module");
/// The functions that cuModuleGetFunction has returned. A handle is the kernel's address.
auto& moduleFunctions = *new std::map<CUfunction, LoadedKernel*>;

LoadedModule& requireCurrent(LoadedModule& module) {
  module.requireAlive("module");
  if (module.context != &currentContext())
    reportAndFail("a module is used while another GPU is current", cudaErrorInvalidResourceHandle);
  return module;
}

LoadedKernel& functionAt(CUfunction handle) {
  const auto found = moduleFunctions.find(handle);
  if (found == moduleFunctions.end())
    reportAndFail("the function's module was unloaded or never loaded", cudaErrorInvalidResourceHandle);
  requireCurrent(found->second->module);
  return *found->second;
}

int architectureOfCubin(const char* image) {
  Elf64_Ehdr header{};
  std::memcpy(&header, image, sizeof header);
  return static_cast<int>(header.e_flags >> (header.e_ident[EI_ABIVERSION] >= 8 ? 8 : 0) & 0xFF);
}

std::shared_ptr<ptx::Module> parsePtx(std::string text) {
  auto code = std::make_shared<ptx::Module>();
  try {
    code->add(std::move(text));
  } catch (const ptx::Error& error) {
    reportAndFail(fmt::format("the PTX cannot be read: {}", error.what()), cudaErrorInvalidPtx);
  }
  return code;
}

/// The PTX in a cubin, a fat binary or a text; null if there is only machine code.
std::shared_ptr<ptx::Module> codeOfImage(const char* image, const Model& model) {
  if (std::strncmp(image, ELFMAG, SELFMAG) == 0) {
    require(FatBinary::runsMachineCode(model, architectureOfCubin(image)), cudaErrorNoKernelImageForDevice);
    return nullptr;
  }
  if (FatBinary::isAt(image)) {
    const FatBinary binary(image);
    require(binary.runsOn(model), cudaErrorNoKernelImageForDevice);
    const int architecture = binary.ptxArchitectureFor(model);
    return architecture == 0 ? nullptr : parsePtx(binary.ptx(architecture));
  }
  auto code = parsePtx(image);
  require(code->architecture <= model.architecture(), cudaErrorNoKernelImageForDevice);
  return code;
}

/// The arguments that cuLaunchKernel is given as one buffer.
std::vector<std::byte> packedArguments(void** options) {
  const std::byte* buffer = nullptr;
  std::size_t bytes = 0;
  for (; options && options[0] != CU_LAUNCH_PARAM_END; options += 2) {
    if (reinterpret_cast<std::uintptr_t>(options[0]) == CU_LAUNCH_PARAM_BUFFER_SIZE_AS_INT) {
      bytes = *static_cast<std::size_t*>(options[1]);
    } else {
      buffer = static_cast<std::byte*>(options[1]);
    }
  }
  return buffer ? std::vector(buffer, buffer + bytes) : std::vector<std::byte>();
}

}  // namespace

CUresult cuModuleLoadData(CUmodule* module, const void* image) {
  return driverCall([&] {
    require(!contextStack().empty(), cudaErrorDeviceUninitialized);
    require(image);
    Context& context = currentContext();
    *module = modules.add(std::make_shared<LoadedModule>(
        context, codeOfImage(static_cast<const char*>(image), *context.gpu().model)));
  });
}

CUresult cuModuleUnload(CUmodule handle) {
  return driverCall([&] {
    const std::shared_ptr<LoadedModule> module = modules.at(handle);
    requireCurrent(*module);
    modules.remove(handle);
    std::erase_if(moduleFunctions, [&](const auto& entry) { return &entry.second->module == module.get(); });
    module->unload();
  });
}

CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char* name) {
  return driverCall([&] {
    LoadedKernel* kernel = &requireCurrent(*modules.at(module)).kernel(name);
    *function = reinterpret_cast<CUfunction>(kernel);
    moduleFunctions[*function] = kernel;
  });
}

CUresult cuModuleGetGlobal(CUdeviceptr* address, size_t* bytes, CUmodule module, const char* name) {
  return driverCall([&] {
    const Allocation& variable = requireCurrent(*modules.at(module)).variable(name);
    if (address) *address = reinterpret_cast<CUdeviceptr>(variable.base);
    if (bytes) *bytes = variable.bytes;
  });
}

CUresult cuFuncGetAttribute(int* value, CUfunction_attribute attribute, CUfunction function) {
  return driverCall([&] {
    const LoadedKernel& kernel = functionAt(function);
    const std::map<CUfunction_attribute, std::size_t> values{
        {CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, kernel.maxThreadsPerBlock()},
        {CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, kernel.staticSharedBytes()},
        {CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, kernel.maxDynamicSharedBytes}};
    *value = values.contains(attribute) ? static_cast<int>(values.at(attribute)) : 0;
  });
}

CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute attribute, int value) {
  return driverCall([&] {
    LoadedKernel& kernel = functionAt(function);
    if (attribute == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES)
      return kernel.setMaxDynamicSharedBytes(value);
    if (attribute != CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT)
      reportAndExit(
          fmt::format("{}: thread block clusters are not simulated; test it on a GPU", kernel.name));
  });
}

CUresult cuLaunchKernel(CUfunction function, unsigned gridX, unsigned gridY, unsigned gridZ, unsigned blockX,
                        unsigned blockY, unsigned blockZ, unsigned sharedBytes, CUstream stream,
                        void** arguments, void** options) {
  return driverCall([&] {
    const LoadedKernel& kernel = functionAt(function);
    launchKernel(kernel,
                 {{gridX, gridY, gridZ}, {blockX, blockY, blockZ}, sharedBytes, packedArguments(options)},
                 arguments, streamAt(stream), cudaErrorInvalidValue);
  });
}
