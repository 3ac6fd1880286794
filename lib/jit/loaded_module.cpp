#include "jit/loaded_module.hpp"

#include <cudaTypedefs.h>
#include <cstdlib>

#include "cuda/entry_point.hpp"

namespace gpuctx::detail {
namespace {

struct ModuleDriver {
  PFN_cuModuleLoadData_v2000 load = entryPoint("cuModuleLoadData", 2000);
  PFN_cuModuleUnload_v2000 unload = entryPoint("cuModuleUnload", 2000);
  PFN_cuModuleGetFunction_v2000 getFunction = entryPoint("cuModuleGetFunction", 2000);
  PFN_cuModuleGetGlobal_v3020 getGlobal = entryPoint("cuModuleGetGlobal", 3020);
  PFN_cuFuncGetAttribute_v2020 getAttribute = entryPoint("cuFuncGetAttribute", 2020);
  PFN_cuFuncSetAttribute_v9000 setAttribute = entryPoint("cuFuncSetAttribute", 9000);
  PFN_cuLaunchKernel_v4000 launch = entryPoint("cuLaunchKernel", 4000);
};

const ModuleDriver& moduleDriver() {
  static const ModuleDriver functions;
  return functions;
}

/// In its scope, this thread may load code, which allocates memory, without invalidating a stream capture.
class RelaxedCaptureMode {
 public:
  RelaxedCaptureMode() { check(cudaThreadExchangeStreamCaptureMode(&mode_), "relaxing the capture mode"); }
  RelaxedCaptureMode(const RelaxedCaptureMode&) = delete;
  RelaxedCaptureMode& operator=(const RelaxedCaptureMode&) = delete;
  ~RelaxedCaptureMode() { cudaThreadExchangeStreamCaptureMode(&mode_); }

 private:
  cudaStreamCaptureMode mode_ = cudaStreamCaptureModeRelaxed;
};

int attributeOf(CUfunction function, CUfunction_attribute attribute) {
  int value = 0;
  check(moduleDriver().getAttribute(&value, attribute, function), "reading a kernel's limits");
  return value;
}

}  // namespace

LoadedModule::~LoadedModule() {
  for (const auto& [image, module] : modules_) moduleDriver().unload(module);
}

CUmodule LoadedModule::loadImage(const Image& image) {
  if (const auto found = modules_.find(&image); found != modules_.end()) return found->second;
  CUmodule module = nullptr;
  const CompiledCode& code = image.code;
  const bool loadsPtx = code.cubin.empty() || std::getenv("GPUCTX_SIM_GPUS");  // the simulator runs only PTX
  check(moduleDriver().load(&module, (loadsPtx ? code.ptx : code.cubin).c_str()), "loading a module");
  return modules_[&image] = module;
}

std::span<std::byte> LoadedModule::variable(JitProgram& program, std::string_view name) {
  const Image& image = program.mainImage(device_.computeCapability(), JitProgram::Purpose::load);
  const Symbol& symbol = findSymbol(image.symbols.variables, name, "variable", program.name());
  const std::lock_guard lock(mutex_);
  const RelaxedCaptureMode relaxed;
  CUdeviceptr address = 0;
  std::size_t bytes = 0;
  check(moduleDriver().getGlobal(&address, &bytes, loadImage(image), symbol.mangled.c_str()),
        "finding a variable");
  return {reinterpret_cast<std::byte*>(address), bytes};  // NOLINT(performance-no-int-to-ptr)
}

LoadedKernel& LoadedModule::function(JitProgram& program, const std::string& name) {
  std::unique_lock lock(mutex_);
  if (const auto found = functions_.find(&name); found != functions_.end()) [[likely]]
    return found->second;
  // Unlock, so that other kernels can be launched while this one compiles.
  lock.unlock();
  const auto [image, symbol] = program.kernel(device_.computeCapability(), name, JitProgram::Purpose::load);
  lock.lock();
  const RelaxedCaptureMode relaxed;
  CUfunction handle = nullptr;
  check(moduleDriver().getFunction(&handle, loadImage(*image), symbol->mangled.c_str()), "loading a kernel");
  return functions_
      .try_emplace(&name, symbol, handle, attributeOf(handle, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK),
                   attributeOf(handle, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES))
      .first->second;
}

void LoadedModule::launch(LoadedKernel& function, const jit::Launch& shape, void** arguments) {
  if (shape.sharedBytes > function.sharedBytes) [[unlikely]] {
    const int maxBytes = static_cast<int>(device_.properties().sharedMemPerBlockOptin) -
                         attributeOf(function.handle, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES);
    if (std::cmp_greater(shape.sharedBytes, maxBytes)) {
      throwInvalid("{} was given {} bytes of shared memory, but GPU {} allows at most {}",
                   function.symbol->signature(), shape.sharedBytes, device_.id(), maxBytes);
    }
    check(moduleDriver().setAttribute(function.handle, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                                      maxBytes),
          "raising a kernel's shared memory limit");
    function.sharedBytes = maxBytes;
  }
  const dim3 blocks = shape.blocks;
  const dim3 threads = shape.threads;
  const CUresult status =
      moduleDriver().launch(function.handle, blocks.x, blocks.y, blocks.z, threads.x, threads.y, threads.z,
                            static_cast<unsigned>(shape.sharedBytes),
                            shape.stream ? shape.stream : device_.stream(), arguments, nullptr);
  if (status == CUDA_SUCCESS) return;
  check(status, fmt::format("launching {} on {} x {} x {} blocks of {} x {} x {} threads",
                            function.symbol->signature(), blocks.x, blocks.y, blocks.z, threads.x, threads.y,
                            threads.z));
}

}  // namespace gpuctx::detail
