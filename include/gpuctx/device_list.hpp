#pragma once

#include <gpuctx/device.hpp>

#include <cstddef>
#include <utility>
#include <vector>

namespace gpuctx {

/// A range of devices to loop over: `for (Device& device : gpus.activeDevices())`.
///
/// It is a snapshot, so later calls to `GpuContext::setActiveGPUs` do not change it.
class DeviceList {
 public:
  /// A forward iterator that yields `Device&`. It is valid as long as its list exists.
  class Iterator {
   public:
    using value_type = Device;               ///< For `std::iter_value_t`.
    using difference_type = std::ptrdiff_t;  ///< For `std::iter_difference_t`.

    /// Constructs an iterator that must be assigned to before use.
    Iterator() = default;
    /// Points to an entry in an array of device pointers.
    explicit Iterator(Device* const* at) : at_(at) {}
    /// Returns the device, whose reference outlives the list.
    Device& operator*() const { return **at_; }
    /// Advances to the next device.
    Iterator& operator++() { return *this = Iterator(at_ + 1); }
    /// Advances to the next device, and returns the previous position.
    Iterator operator++(int) { return Iterator(at_++); }
    /// Compares positions in the same list, not devices.
    bool operator==(const Iterator&) const = default;

   private:
    Device* const* at_ = nullptr;
  };

  /// Lists these devices in this order. No pointer may be null.
  explicit DeviceList(std::vector<Device*> devices) : devices_(std::move(devices)) {}

  /// Returns the number of devices.
  std::size_t size() const { return devices_.size(); }
  /// Returns true if there are no devices, as on a machine without a GPU.
  bool empty() const { return devices_.empty(); }
  /// Returns the position of the first device.
  Iterator begin() const { return Iterator(devices_.data()); }
  /// Returns the position past the last device.
  Iterator end() const { return Iterator(devices_.data() + devices_.size()); }

 private:
  std::vector<Device*> devices_;
};

}  // namespace gpuctx
