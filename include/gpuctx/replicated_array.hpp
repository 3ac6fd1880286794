#pragma once

#include <gpuctx/detail/replicated_bytes.hpp>
#include <gpuctx/scalar.hpp>
#include <gpuctx/spread_array.hpp>

#include <span>

namespace gpuctx {

/// An array with a complete copy on each of its devices. The copies start as zeros, and may differ once
/// bodies write to them.
///
/// Its broadcasts, gathers and sums lock the array's devices and are stream-ordered in the same way as the
/// operations of a SpreadArray, and throw an Error inside a body. Only those that are given host memory block
/// until the GPUs have finished.
///
/// A sum is computed as ((first + second) + third) + ..., in the order of `devices()`, so the result does not
/// depend on the peer links or on the destination.
template <Element T>
class ReplicatedArray {
 public:
  /// Allocates `size` elements on each device that is active now. On an MPI rank without a GPU there are no
  /// copies, and their sum is 0.
  explicit ReplicatedArray(Index size) : bytes_(nullptr, size, sizeof(T)) {}
  /// Allocates `size` elements on each device of the split, including those with an empty share.
  ReplicatedArray(const Split& split, Index size) : bytes_(&split, size, sizeof(T)) {}

  /// Returns the number of elements in each copy.
  Index size() const { return bytes_.size(); }
  /// Returns the devices that have a copy. Later calls to `GpuContext::setActiveGPUs` do not change them.
  DeviceList devices() const { return bytes_.devices(); }
  /// Returns the device pointer to that device's copy, or throws an Error if it has none. It may be called in
  /// a body, and the pointer is valid until the array is destroyed or assigned to.
  T* on(const Device& device) { return reinterpret_cast<T*>(bytes_.on(device)); }
  /// The same, for reading only.
  const T* on(const Device& device) const { return reinterpret_cast<const T*>(bytes_.on(device)); }

  /// Sets every copy from `size()` elements in any kind of memory.
  void broadcast(std::span<const T> values) { bytes_.broadcast(values.data(), values.size()); }
  /// Sets every other copy from the copy on `source`.
  void broadcast(const Device& source) { bytes_.broadcast(source); }
  /// Sets every copy from the items of a spread array of the same size.
  void allGather(const SpreadArray<T>& spread) { bytes_.allGather(spread.untyped()); }

  /// Replaces the copy on `target` with the element-wise sum of all copies.
  void sumTo(const Device& target)
    requires Scalar<T>
  {
    bytes_.sum(sizeof(RealOf<T>), &target);
  }
  /// Replaces every copy with the element-wise sum of all copies.
  void sumToAll()
    requires Scalar<T>
  {
    bytes_.sum(sizeof(RealOf<T>), nullptr);
  }
  /// Writes the element-wise sum of all copies to `size()` elements in any kind of memory.
  void sumTo(std::span<T> values)
    requires Scalar<T>
  {
    bytes_.sum(sizeof(RealOf<T>), values.data(), values.size());
  }

  /// For use by gpuctx's other headers only.
  detail::ReplicatedBytes& untyped() { return bytes_; }

 private:
  detail::ReplicatedBytes bytes_;
};

}  // namespace gpuctx
