#pragma once

#include <gpuctx/device.hpp>

#include <cstddef>
#include <cstdint>
#include <memory>

namespace gpuctx::detail {

/// The type-erased implementation of DeviceBuffer.
class GPUCTX_API DeviceMemory {
 public:
  DeviceMemory() = default;
  /// Allocates on the lease's stream, or on the main stream if `lease` is null.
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
    const void* thread = nullptr;  ///< The thread whose body allocated it, if any.
    std::uint64_t deviceEpoch = 0;
    unsigned long long capture = 0;  ///< The stream capture during which it was allocated, if any.
  } held_;
};

/// Allocates the zero-filled memory of a PinnedBuffer. The returned pointer owns it.
GPUCTX_API std::shared_ptr<void> allocatePinned(Index count, std::size_t elementBytes);

/// Throws an Error that names `call` unless an array has the expected number of elements.
GPUCTX_API void requireSize(std::size_t given, std::size_t expected, const char* call);

}  // namespace gpuctx::detail
