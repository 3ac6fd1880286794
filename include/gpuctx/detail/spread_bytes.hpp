#pragma once

#include <gpuctx/balancer.hpp>
#include <gpuctx/detail/device_memory.hpp>
#include <gpuctx/split.hpp>
#include <gpuctx/spread_options.hpp>

#include <initializer_list>
#include <vector>

namespace gpuctx::detail {

/// The type-erased implementation of SpreadArray.
class GPUCTX_API SpreadBytes {
 public:
  SpreadBytes(Split split, const SpreadOptions& options, std::size_t elementBytes);
  SpreadBytes(SpreadBytes&& other) noexcept;
  SpreadBytes& operator=(SpreadBytes&& other) noexcept;
  ~SpreadBytes();

  const Split& split() const { return split_; }
  const SpreadOptions& options() const { return options_; }
  Index size() const { return split_.range().size() * options_.perItem; }
  std::size_t itemBytes() const { return itemBytes_; }
  std::byte* part(const Device& device, Range range) const;

  /// Throws an Error that names `call` if some items are on other MPI ranks.
  void requireAllItems(const char* call) const;
  void scatter(const void* values, std::size_t count);
  void gather(void* values, std::size_t count) const;
  void exchangeHalos();
  void moveTo(const Split& split);
  static bool rebalance(Balancer& balancer, std::initializer_list<SpreadBytes*> arrays);

 private:
  struct Layout;

  SpreadBytes() = default;
  void requireOnDevices() const;
  std::byte* at(const DeviceMemory& part, Range owned, Index item) const;
  void moveDirectly(const Split& split);
  void moveThroughHost(const Split& split);

  Split split_;
  SpreadOptions options_;
  std::size_t itemBytes_ = 0;
  std::vector<DeviceMemory> parts_;  ///< One allocation per share, including its halos.
  std::vector<std::byte> onHost_;    ///< All items, while a move through host memory is incomplete.
};

}  // namespace gpuctx::detail
