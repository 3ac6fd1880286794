#pragma once

#include <gpuctx/per_device.hpp>

#include <cuda.h>

#include "jit/program.hpp"

namespace gpuctx::detail {

/// A kernel that has been asked for. Its address stands for it.
struct JitKernel {
  std::string name;
};

/// A kernel on one device.
struct Function {
  const Symbol* symbol;
  CUfunction handle;
  int maxThreads;
  /// Dynamic shared memory that a launch may ask for now.
  std::atomic<std::size_t> sharedBytes;
};

/// The images of a program that one device has loaded. The device is current for each call.
class Loaded {
 public:
  explicit Loaded(Device& device) : device_(device) {}
  Loaded(const Loaded&) = delete;
  Loaded& operator=(const Loaded&) = delete;
  ~Loaded();

  std::span<std::byte> variable(JitProgram& program, std::string_view name);
  Function& function(JitProgram& program, const JitKernel& kernel);
  void launch(Function& function, const jit::Launch& shape, void** arguments);

 private:
  /// With the mutex held.
  CUmodule moduleOf(const Image& image);

  Device& device_;
  std::mutex mutex_;
  std::map<const Image*, CUmodule> modules_;
  std::map<const JitKernel*, Function> functions_;
};

/// All that a Module and its Kernels share.
class JitModule {
 public:
  explicit JitModule(Source source) : program(std::move(source)) {}

  JitProgram program;
  std::mutex mutex;
  /// Those that are known to exist, by the name that they were asked for.
  std::map<std::string, JitKernel, std::less<>> kernels;
  PerDevice<Loaded> loaded;
};

}  // namespace gpuctx::detail
