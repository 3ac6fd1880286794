#pragma once

#include <gpuctx/device.hpp>

#include <cstddef>
#include <cstdint>
#include <memory>

namespace gpuctx::detail {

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

}  // namespace gpuctx::detail
