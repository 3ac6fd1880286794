#pragma once

#include <gpuctx/balancer.hpp>
#include <gpuctx/buffer.hpp>
#include <gpuctx/split.hpp>

#include <initializer_list>
#include <span>
#include <vector>

namespace gpuctx {

struct SpreadOptions {
  /// Elements in each item, such as the width of a row.
  Index perItem = 1;
  /// How many items before and after its own each device keeps a copy of.
  Index halo = 0;
  /// Whether the halos at the two ends wrap around. If not they begin as zeros, and are yours to write.
  bool periodic = false;
};

namespace detail {

/// SpreadArray without the type.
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

  /// Rejects a call that needs the items of other ranks.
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
  void copy(const void* values, bool toValues, Index margin) const;
  void moveDirectly(const Split& split);
  void moveThroughHost(const Split& split);

  Split split_;
  SpreadOptions options_;
  std::size_t itemBytes_ = 0;
  std::vector<DeviceMemory> parts_;  ///< by share, halos included
  std::vector<std::byte> parked_;    ///< all items, while they are on no device
};

}  // namespace detail

/// An array whose items lie on the devices that a Split gives them to. It begins as zeros.
///
/// Its calls, but for the plain getters and `part`, take turns with the context's, and are an Error in a
/// body. They come after what is queued on its devices' main and default streams, and before what is queued
/// there later. Only `scatter`, `gather` and a move through the host wait for the GPUs.
template <Element T>
class SpreadArray {
 public:
  explicit SpreadArray(Split split, const SpreadOptions& options = {})
      : bytes_(std::move(split), options, sizeof(T)) {}

  const Split& split() const { return bytes_.split(); }
  const SpreadOptions& options() const { return bytes_.options(); }
  /// In elements, without halos.
  Index size() const { return bytes_.size(); }

  /// The first element of these items, in the device's memory; an Error unless the device owns them all. The
  /// halos lie right before and after the device's items. It is good until the array moves.
  T* part(const Device& device, Range range) { return reinterpret_cast<T*>(bytes_.part(device, range)); }
  const T* part(const Device& device, Range range) const {
    return reinterpret_cast<const T*>(bytes_.part(device, range));
  }

  /// Sets all items from `size()` elements in memory of any kind, and exchanges the halos.
  void scatter(std::span<const T> values) { forHalos("scatter").scatter(values.data(), values.size()); }
  void gather(std::span<T> values) const { bytes_.gather(values.data(), values.size()); }
  std::vector<T> toVector() const {
    std::vector<T> values(size());
    gather(values);
    return values;
  }

  /// Refreshes each halo from the devices that own its items, however thin their shares.
  void exchangeHalos() { forHalos("exchangeHalos").exchangeHalos(); }

  /// Moves to another split of the same items, with fresh halos. Only what changes owner leaves its device,
  /// and if it throws, the array is as it was. But where a device has room for its new part only in place of
  /// the old, all goes through the host, and the call waits. If that fails, the items stay there, for
  /// `gather` or another move.
  void moveTo(const Split& split) { forHalos("moveTo").moveTo(split); }

  /// For gpuctx's other headers.
  detail::SpreadBytes& untyped() { return bytes_; }
  const detail::SpreadBytes& untyped() const { return bytes_; }

 private:
  detail::SpreadBytes& forHalos(const char* call) {
    if (options().halo > 0) bytes_.requireAllItems(call);
    return bytes_;
  }

  detail::SpreadBytes bytes_;
};

/// `balancer.rebalance()`, after which each array that is not on the balancer's split moves there. True if
/// anything moved. If one array fails to move, all stay whole, and the next call moves the rest.
template <Element... Ts>
bool rebalance(Balancer& balancer, SpreadArray<Ts>&... arrays) {
  return detail::SpreadBytes::rebalance(balancer, {&arrays.untyped()...});
}

}  // namespace gpuctx
