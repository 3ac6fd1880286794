#pragma once

#include <gpuctx/detail/replicated_bytes.hpp>
#include <gpuctx/scalar.hpp>
#include <gpuctx/spread_array.hpp>

#include <span>

namespace gpuctx {

/// An array of which each of its devices has a whole copy. They begin as zeros, and differ once bodies write
/// them. Its calls take turns and are ordered as a SpreadArray's are; only those given host memory wait for
/// the GPUs.
///
/// A sum is ((first + second) + third) + ..., in the order of `devices()`, whatever the links and the target.
template <Element T>
class ReplicatedArray {
 public:
  /// On the devices that are active now. On a rank that was dealt no GPU it has no copy, and their sum is 0.
  explicit ReplicatedArray(Index size) : bytes_(nullptr, size, sizeof(T)) {}
  /// On the devices of a split, those with no items too.
  ReplicatedArray(const Split& split, Index size) : bytes_(&split, size, sizeof(T)) {}

  Index size() const { return bytes_.size(); }
  DeviceList devices() const { return bytes_.devices(); }
  /// The device's copy; an Error if it has none.
  T* on(const Device& device) { return reinterpret_cast<T*>(bytes_.on(device)); }
  const T* on(const Device& device) const { return reinterpret_cast<const T*>(bytes_.on(device)); }

  /// Sets every copy: from `size()` elements in memory of any kind, from one device's copy, or from the items
  /// of a spread array of the same size.
  void broadcast(std::span<const T> values) { bytes_.broadcast(values.data(), values.size()); }
  void broadcast(const Device& source) { bytes_.broadcast(source); }
  void allGather(const SpreadArray<T>& spread) { bytes_.allGather(spread.untyped()); }

  /// The sum of all copies replaces one of them, or all, or goes to `size()` elements in memory of any kind.
  void sumTo(const Device& target)
    requires Scalar<T>
  {
    bytes_.sum(sizeof(RealOf<T>), &target);
  }
  void sumToAll()
    requires Scalar<T>
  {
    bytes_.sum(sizeof(RealOf<T>), nullptr);
  }
  void sumTo(std::span<T> values)
    requires Scalar<T>
  {
    bytes_.sum(sizeof(RealOf<T>), values.data(), values.size());
  }

  /// For gpuctx's other headers.
  detail::ReplicatedBytes& untyped() { return bytes_; }

 private:
  detail::ReplicatedBytes bytes_;
};

}  // namespace gpuctx
