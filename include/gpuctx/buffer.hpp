#pragma once

#include <gpuctx/copy.hpp>
#include <gpuctx/device.hpp>

#include <cstdint>
#include <memory>
#include <ranges>
#include <span>
#include <type_traits>
#include <vector>

namespace gpuctx {

/// What can be moved between host and devices as bytes.
template <class T>
concept Element = std::is_trivially_copyable_v<T> && !std::is_const_v<T>;

namespace detail {

/// DeviceBuffer without the type.
class GPUCTX_API DeviceMemory {
 public:
  DeviceMemory() = default;
  /// A null lease means the main stream.
  DeviceMemory(Device& device, Lease* lease, Index count, std::size_t elementBytes);
  DeviceMemory(DeviceMemory&& other) noexcept;
  DeviceMemory& operator=(DeviceMemory&& other) noexcept;
  ~DeviceMemory();

  std::byte* data() const;
  std::size_t bytes() const { return held_.bytes; }
  Device& device() const;

 private:
  struct Held {
    Device* device = nullptr;
    std::byte* data = nullptr;
    std::size_t bytes = 0;
    unsigned long long contextId = 0;
    const void* thread = nullptr;  ///< the one whose body made it, if any
    std::uint64_t deviceEpoch = 0;
    unsigned long long capture = 0;  ///< during which it was made, if any
  } held_;
};

/// PinnedBuffer without the type. The pointer owns the memory.
GPUCTX_API std::shared_ptr<void> allocatePinned(Index count, std::size_t elementBytes);

/// Rejects an array that does not have the expected number of elements.
GPUCTX_API void requireSize(std::size_t given, std::size_t expected, const char* call);

}  // namespace detail

/// Memory on one device, from gpuctx's pool for its GPU. Making and ending one does not wait for the GPU.
///
/// It is ready for work on the stream that it was made for, and on any stream that is ordered after that one.
/// Its end follows what is queued on all blocking, main and leased streams that can reach it, a peer's too,
/// and all of gpuctx's copies. After using it on a non-blocking stream of your own, pass that to the device's
/// `orderAfter`. After other code has reset the GPU, using it is an Error. It may be a global, and may
/// outlive `shutdown()`.
template <Element T>
class DeviceBuffer {
 public:
  DeviceBuffer() = default;
  /// For the device's main stream. The elements are not set.
  DeviceBuffer(Device& device, Index size) : memory_(device, nullptr, size, sizeof(T)) {}
  DeviceBuffer(Lease& lease, Index size) : memory_(lease.device(), &lease, size, sizeof(T)) {}
  /// A copy of the values, complete on return.
  DeviceBuffer(Device& device, std::span<const T> values) : DeviceBuffer(device, std::ssize(values)) {
    copyFrom(values);
  }

  T* data() const { return reinterpret_cast<T*>(memory_.data()); }
  Index size() const { return static_cast<Index>(bytes() / sizeof(T)); }
  std::size_t bytes() const { return memory_.bytes(); }
  bool empty() const { return bytes() == 0; }
  std::span<T> span() const { return {data(), bytes() / sizeof(T)}; }
  Device& device() const { return memory_.device(); }

  /// These three are `copyBytes`, with memory of any kind and of the same size.
  void copyFrom(std::span<const T> values) {
    detail::requireSize(values.size(), size(), "copyFrom");
    copyBytes(data(), values.data(), bytes());
  }
  void copyTo(std::span<T> values) const {
    detail::requireSize(values.size(), size(), "copyTo");
    copyBytes(values.data(), data(), bytes());
  }
  std::vector<T> toVector() const {
    std::vector<T> values(size());
    copyTo(values);
    return values;
  }

 private:
  detail::DeviceMemory memory_;
};

template <std::ranges::contiguous_range Values>
DeviceBuffer(Device&, Values&&) -> DeviceBuffer<std::ranges::range_value_t<Values>>;

/// Host memory, filled with zeros, that every GPU can copy at the speed of its link and use in kernels.
/// Making one starts the current device, or else the first active one. Its end waits for all GPUs that are in
/// use.
template <Element T>
class PinnedBuffer {
 public:
  PinnedBuffer() = default;
  explicit PinnedBuffer(Index size) : memory_(detail::allocatePinned(size, sizeof(T))), size_(size) {}
  PinnedBuffer(PinnedBuffer&&) noexcept = default;
  PinnedBuffer& operator=(PinnedBuffer&&) noexcept = default;
  ~PinnedBuffer() = default;

  T* data() const { return static_cast<T*>(memory_.get()); }
  Index size() const { return memory_ ? size_ : 0; }
  std::size_t bytes() const { return size() * sizeof(T); }
  bool empty() const { return size() == 0; }
  T* begin() const { return data(); }
  T* end() const { return data() + size(); }
  T& operator[](Index i) const { return data()[i]; }

 private:
  std::shared_ptr<void> memory_;
  Index size_ = 0;
};

/// What gpuctx holds for a GPU. Slices of one GPU share it.
struct PoolUsage {
  std::size_t usedBytes = 0;     ///< device memory in buffers and arrays
  std::size_t keptBytes = 0;     ///< device memory that waits for reuse, or lies in the gaps between buffers
  std::size_t stagingBytes = 0;  ///< pinned memory for copies: at most 256 MiB
};

/// Starts the device.
GPUCTX_API PoolUsage poolUsage(Device& device);
/// Waits for the GPU, and gives back the blocks of the pool that hold no buffer.
GPUCTX_API void trimPool(Device& device);

}  // namespace gpuctx
