#pragma once

#include <cuda.h>

#include "jit/jit_program.hpp"

namespace gpuctx::detail {

/// A kernel that is loaded on one device.
struct LoadedKernel {
  const Symbol* symbol;
  CUfunction handle;
  int maxThreads;
  /// The function's current limit on dynamic shared memory.
  std::atomic<std::size_t> sharedBytes;
};

/// The CUmodules and CUfunctions of one program on one device. That device must be current in every call.
class LoadedModule {
 public:
  explicit LoadedModule(Device& device) : device_(device) {}
  LoadedModule(const LoadedModule&) = delete;
  LoadedModule& operator=(const LoadedModule&) = delete;
  ~LoadedModule();

  std::span<std::byte> variable(JitProgram& program, std::string_view name);
  /// Loads the kernel on first use. `name` is an element of `JitModule::kernels`; its address is the key.
  LoadedKernel& function(JitProgram& program, const std::string& name);
  void launch(LoadedKernel& function, const jit::Launch& shape, void** arguments);

 private:
  /// Loads the image unless it is already loaded. The caller holds the mutex.
  CUmodule loadImage(const Image& image);

  Device& device_;
  std::mutex mutex_;
  std::map<const Image*, CUmodule> modules_;
  std::map<const std::string*, LoadedKernel> functions_;
};

}  // namespace gpuctx::detail
