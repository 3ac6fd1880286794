#pragma once

#include <gpuctx/detail/argument_type.hpp>
#include <gpuctx/device.hpp>

#include <array>
#include <concepts>
#include <memory>
#include <type_traits>
#include <utility>

namespace gpuctx::detail {
class JitModule;
struct JitKernel;
}  // namespace gpuctx::detail

namespace gpuctx::jit {

/// All that `<<<...>>>` can say.
struct Launch {
  dim3 blocks = {};
  dim3 threads = {};
  /// Dynamic shared memory, up to all that the GPU allows.
  std::size_t sharedBytes = 0;
  /// A stream of the device, such as a lease's; null means its main stream.
  cudaStream_t stream = nullptr;
};

/// What a kernel can be given by value.
template <class T>
concept Argument = std::is_trivially_copyable_v<T>;

/// One kernel of a Module, on any device. It keeps its module alive, and any thread may call it.
///
/// A call queues the kernel and does not wait. Arguments are not converted: a wrong number of them, a wrong
/// size, or one of integer, float and pointer for another, is an Error.
class GPUCTX_API Kernel {
 public:
  /// A thread for each of n items, in blocks of `device.blockSize()` or as many as the kernel allows. The
  /// last block may have threads to spare. With no items nothing is launched.
  template <Argument... Ts>
  void operator()(Device& device, Index n, Ts... arguments) const {
    launch(device, nullptr, n, Packed<Ts...>(arguments...).view());
  }
  /// For a block size of your own: `kernel(device, device.launchSize(n, 128), ...)`.
  template <Argument... Ts>
  void operator()(Device& device, std::same_as<LaunchSize> auto size, Ts... arguments) const {
    (*this)(device, Launch{size.blocks, size.threads}, arguments...);
  }
  template <Argument... Ts>
  void operator()(Device& device, const Launch& shape, Ts... arguments) const {
    launch(device, &shape, 0, Packed<Ts...>(arguments...).view());
  }

  /// The most threads in a block, given its registers and launch bounds. Like a first launch, this loads the
  /// kernel on the device.
  int maxBlockSize(Device& device) const;
  /// For the driver API. It is good until the device is released or the module ends.
  CUfunction function(Device& device) const;

 private:
  friend class Module;
  Kernel(std::shared_ptr<detail::JitModule> module, const detail::JitKernel& kernel)
      : module_(std::move(module)), kernel_(&kernel) {}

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

  /// A null shape means a thread for each of n items.
  void launch(Device& device, const Launch* shape, Index n, Arguments arguments) const;
  detail::JitModule& owner() const;

  std::shared_ptr<detail::JitModule> module_;
  const detail::JitKernel* kernel_;
};

}  // namespace gpuctx::jit
