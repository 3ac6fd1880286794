#pragma once

#include <gpuctx/copy.hpp>
#include <gpuctx/detail/device_memory.hpp>
#include <gpuctx/device.hpp>

#include <ranges>
#include <span>
#include <vector>

namespace gpuctx {

/// An owning, move-only array in the memory of one device, allocated from gpuctx's pool for that GPU.
///
/// The allocation is stream-ordered and does not block. The buffer can be used on the stream that it was
/// allocated for, and on any stream that is ordered after that one.
///
/// The destructor does not block either. The memory is reused only after the work already enqueued on all
/// blocking, main and leased streams that can access it has finished, including those of peer GPUs, and after
/// all of gpuctx's copies. If you used the buffer on a non-blocking stream of your own, pass that stream to
/// `Device::orderAfter` before you destroy the buffer.
///
/// A buffer may be a global variable and may outlive `GpuContext::shutdown`. After other code has reset the
/// GPU, using the buffer throws an Error.
template <Element T>
class DeviceBuffer {
 public:
  /// Constructs an empty buffer that belongs to no device.
  DeviceBuffer() = default;
  /// Allocates `size` uninitialized elements on the device's main stream.
  DeviceBuffer(Device& device, Index size) : memory_(device, nullptr, size, sizeof(T)) {}
  /// Allocates `size` uninitialized elements on the lease's stream.
  DeviceBuffer(Lease& lease, Index size) : memory_(lease.device(), &lease, size, sizeof(T)) {}
  /// Allocates a copy of the values, and blocks until the copy is complete.
  DeviceBuffer(Device& device, std::span<const T> values) : DeviceBuffer(device, std::ssize(values)) {
    copyFrom(values);
  }

  /// Returns the device pointer, which is valid until the buffer is destroyed or assigned to.
  T* data() const { return reinterpret_cast<T*>(memory_.data()); }
  /// Returns the number of elements.
  Index size() const { return static_cast<Index>(bytes() / sizeof(T)); }
  /// Returns `size() * sizeof(T)`.
  std::size_t bytes() const { return memory_.bytes(); }
  /// Returns true if there are no elements, as after a move.
  bool empty() const { return bytes() == 0; }
  /// Returns the elements as a span of device memory, which the host must not dereference.
  std::span<T> span() const { return {data(), bytes() / sizeof(T)}; }
  /// Returns the device that the buffer was allocated on.
  Device& device() const { return memory_.device(); }

  /// Copies exactly `size()` elements from any kind of memory into the buffer. Blocks as `copyBytes` does.
  void copyFrom(std::span<const T> values) {
    detail::requireSize(values.size(), size(), "copyFrom");
    copyBytes(data(), values.data(), bytes());
  }
  /// Copies the buffer into exactly `size()` elements in any kind of memory. Blocks as `copyBytes` does.
  void copyTo(std::span<T> values) const {
    detail::requireSize(values.size(), size(), "copyTo");
    copyBytes(values.data(), data(), bytes());
  }
  /// Downloads the elements into a new vector. Blocks as `copyBytes` does.
  std::vector<T> toVector() const {
    std::vector<T> values(size());
    copyTo(values);
    return values;
  }

 private:
  detail::DeviceMemory memory_;
};

/// Deduces the element type from a vector, an array or a span.
template <std::ranges::contiguous_range Values>
DeviceBuffer(Device&, Values&&) -> DeviceBuffer<std::ranges::range_value_t<Values>>;

}  // namespace gpuctx
