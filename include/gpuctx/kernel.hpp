#pragma once

#include <gpuctx/detail/argument_type.hpp>
#include <gpuctx/device.hpp>

#include <array>
#include <concepts>
#include <memory>
#include <string>
#include <type_traits>
#include <utility>

namespace gpuctx::detail {
class JitModule;
}  // namespace gpuctx::detail

namespace gpuctx::jit {

/// A full launch configuration, with the same four parts as `<<<...>>>`.
struct Launch {
  /// The dimensions of the grid, in blocks.
  dim3 blocks = {};
  /// The dimensions of each block, in threads.
  dim3 threads = {};
  /// Dynamic shared memory per block, up to the GPU's maximum. No opt-in is needed above 48 KiB.
  std::size_t sharedBytes = 0;
  /// A stream of the device, such as that of a lease. Null means the device's main stream.
  cudaStream_t stream = nullptr;
};

/// A type that can be passed to a kernel by value.
template <class T>
concept Argument = std::is_trivially_copyable_v<T>;

/// One kernel of a Module, which can be launched on any device and from any thread. It keeps its module
/// alive.
///
/// A launch is asynchronous. Arguments are not converted to the parameter types, so the launch throws an
/// Error if their number or a size is wrong, or if it finds an integer, a floating-point number or a pointer
/// where another of these is expected.
class GPUCTX_API Kernel {
 public:
  /// Launches one thread per item on the device's main stream. Blocks have `device.blockSize()` threads, or
  /// `maxBlockSize(device)` if that is smaller. The last block may have extra threads, so the kernel must
  /// check its index. If n is 0, nothing is launched.
  template <Argument... Ts>
  void operator()(Device& device, Index n, Ts... arguments) const {
    launch(device, nullptr, n, Packed<Ts...>(arguments...).view());
  }
  /// Launches with a block size of your choice: `kernel(device, device.launchSize(n, 128), ...)`.
  template <Argument... Ts>
  void operator()(Device& device, std::same_as<LaunchSize> auto size, Ts... arguments) const {
    (*this)(device, Launch{size.blocks, size.threads}, arguments...);
  }
  /// Launches with a full configuration, including shared memory and the stream.
  template <Argument... Ts>
  void operator()(Device& device, const Launch& shape, Ts... arguments) const {
    launch(device, &shape, 0, Packed<Ts...>(arguments...).view());
  }

  /// Returns the maximum number of threads per block, given the kernel's registers and launch bounds. Like a
  /// first launch, this loads the kernel on the device.
  int maxBlockSize(Device& device) const;
  /// Returns the handle for use with the driver API. It is valid until the device is released or the module
  /// is destroyed.
  CUfunction function(Device& device) const;

 private:
  friend class Module;
  Kernel(std::shared_ptr<detail::JitModule> module, const std::string& name)
      : module_(std::move(module)), name_(&name) {}

  struct Arguments {
    std::size_t count;
    const detail::ArgumentType* types;
    void** values;
  };
  template <class... Ts>
  struct Packed {
    explicit Packed(Ts&... arguments) : values{static_cast<void*>(std::addressof(arguments))...} {}
    Arguments view() { return {sizeof...(Ts), types.data(), values.data()}; }

    static constexpr std::array<detail::ArgumentType, sizeof...(Ts)> types{detail::argumentType<Ts>...};
    std::array<void*, sizeof...(Ts)> values;
  };

  /// A null `shape` means one thread for each of n items.
  void launch(Device& device, const Launch* shape, Index n, Arguments arguments) const;
  detail::JitModule& owner() const;

  std::shared_ptr<detail::JitModule> module_;
  const std::string* name_;  // owned by the module
};

}  // namespace gpuctx::jit
