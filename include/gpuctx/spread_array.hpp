#pragma once

#include <gpuctx/balancer.hpp>
#include <gpuctx/buffer.hpp>
#include <gpuctx/detail/spread_bytes.hpp>
#include <gpuctx/split.hpp>
#include <gpuctx/spread_options.hpp>

#include <span>
#include <vector>

namespace gpuctx {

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
