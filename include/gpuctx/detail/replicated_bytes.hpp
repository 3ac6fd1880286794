#pragma once

#include <gpuctx/detail/device_memory.hpp>
#include <gpuctx/detail/spread_bytes.hpp>
#include <gpuctx/device_list.hpp>

#include <vector>

namespace gpuctx::detail {

/// The type-erased implementation of ReplicatedArray.
class GPUCTX_API ReplicatedBytes {
 public:
  /// Allocates on the devices of the split, or on the active devices if it is null.
  ReplicatedBytes(const Split* devices, Index count, std::size_t elementBytes);
  ReplicatedBytes(ReplicatedBytes&& other) noexcept;
  ReplicatedBytes& operator=(ReplicatedBytes&& other) noexcept;
  ~ReplicatedBytes();

  Index size() const { return count_; }
  std::size_t bytes() const { return static_cast<std::size_t>(count_) * elementBytes_; }
  DeviceList devices() const;
  std::byte* on(const Device& device) const { return copyOn(device).data(); }

  void broadcast(const void* values, std::size_t count);
  void broadcast(const Device& source);
  void allGather(const SpreadBytes& spread);
  /// `realBytes` is the size of `float` or `double`. A null `target` means all devices.
  void sum(std::size_t realBytes, const Device* target);
  void sum(std::size_t realBytes, void* values, std::size_t count);

 private:
  struct Segment;
  const DeviceMemory& copyOn(const Device& device) const;
  std::vector<Segment> segments(const Device* first) const;
  void addUp(std::size_t realBytes, std::vector<Segment>& segments);

  Index count_ = 0;
  std::size_t elementBytes_ = 0;
  std::vector<DeviceMemory> copies_;
  std::vector<DeviceMemory> totals_;  ///< For each device, scratch memory for its segment of a sum.
};

}  // namespace gpuctx::detail
