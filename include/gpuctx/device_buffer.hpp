#pragma once

#include <gpuctx/copy.hpp>
#include <gpuctx/detail/device_memory.hpp>
#include <gpuctx/device.hpp>

#include <ranges>
#include <span>
#include <vector>

namespace gpuctx {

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

}  // namespace gpuctx
