#pragma once

#include <gpuctx/balancer.hpp>
#include <gpuctx/buffer.hpp>
#include <gpuctx/detail/spread_bytes.hpp>
#include <gpuctx/split.hpp>
#include <gpuctx/spread_options.hpp>

#include <span>
#include <vector>

namespace gpuctx {

/// An array whose items are distributed over devices according to a Split. It starts as zeros.
///
/// Except for the getters and `part`, its operations lock the devices that they use, as `GpuContext::run`
/// does, and throw an Error inside a body. They wait for the work already enqueued on the main and default
/// streams of those devices, and work that is enqueued there later waits for them. Only `scatter`, `gather`
/// and a move through host memory block the host.
template <Element T>
class SpreadArray {
 public:
  /// Allocates each share, with its halos, on the share's device.
  explicit SpreadArray(Split split, const SpreadOptions& options = {})
      : bytes_(std::move(split), options, sizeof(T)) {}

  /// Returns the current split, which `moveTo` and `rebalance` change.
  const Split& split() const { return bytes_.split(); }
  /// Returns the options that the array was constructed with.
  const SpreadOptions& options() const { return bytes_.options(); }
  /// Returns the number of elements, which is the number of items times `perItem`. Halos are not counted.
  Index size() const { return bytes_.size(); }

  /// Returns a device pointer to the first element of these items. Throws an Error unless the device owns all
  /// of them.
  ///
  /// The halos are stored directly before and after the device's own items. The pointer is valid until the
  /// array moves to another split or is destroyed.
  T* part(const Device& device, Range range) { return reinterpret_cast<T*>(bytes_.part(device, range)); }
  /// The same, for reading only.
  const T* part(const Device& device, Range range) const {
    return reinterpret_cast<const T*>(bytes_.part(device, range));
  }

  /// Copies `size()` elements from any kind of memory into the array, and fills the halos. Blocks until the
  /// values have been read.
  void scatter(std::span<const T> values) { forHalos("scatter").scatter(values.data(), values.size()); }
  /// Copies all items, without halos, to `size()` elements in any kind of memory. Blocks until they have
  /// arrived.
  void gather(std::span<T> values) const { bytes_.gather(values.data(), values.size()); }
  /// Like `gather`, into a new vector.
  std::vector<T> toVector() const {
    std::vector<T> values(size());
    gather(values);
    return values;
  }

  /// Updates each halo from the devices that own its items. A halo may be wider than the neighbouring shares.
  /// Does not block.
  void exchangeHalos() { forHalos("exchangeHalos").exchangeHalos(); }

  /// Redistributes the array to another split of the same items, and updates the halos.
  ///
  /// Normally only the items that change owner leave their device, and the array is unchanged if the call
  /// throws. If a device cannot hold its old and its new part at the same time, all items go through host
  /// memory and the call blocks. If that fails, the items stay in host memory, where `gather` or another move
  /// can use them.
  void moveTo(const Split& split) { forHalos("moveTo").moveTo(split); }

  /// For use by gpuctx's other headers only.
  detail::SpreadBytes& untyped() { return bytes_; }
  /// For use by gpuctx's other headers only.
  const detail::SpreadBytes& untyped() const { return bytes_; }

 private:
  detail::SpreadBytes& forHalos(const char* call) {
    if (options().halo > 0) bytes_.requireAllItems(call);
    return bytes_;
  }

  detail::SpreadBytes bytes_;
};

/// Calls `balancer.rebalance()`, then moves every array that is not on the balancer's split to it. Returns
/// true if anything moved. If a move throws, no array loses data, and the next call moves the remaining
/// arrays.
template <Element... Ts>
bool rebalance(Balancer& balancer, SpreadArray<Ts>&... arrays) {
  return detail::SpreadBytes::rebalance(balancer, {&arrays.untyped()...});
}

}  // namespace gpuctx
