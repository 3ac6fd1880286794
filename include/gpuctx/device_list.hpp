#pragma once

#include <gpuctx/device.hpp>

#include <cstddef>
#include <utility>
#include <vector>

namespace gpuctx {

/// Devices to loop over: `for (Device& device : gpus.activeDevices())`.
class DeviceList {
 public:
  class Iterator {
   public:
    using value_type = Device;
    using difference_type = std::ptrdiff_t;

    Iterator() = default;
    explicit Iterator(Device* const* at) : at_(at) {}
    Device& operator*() const { return **at_; }
    Iterator& operator++() { return *this = Iterator(at_ + 1); }
    Iterator operator++(int) { return Iterator(at_++); }
    bool operator==(const Iterator&) const = default;

   private:
    Device* const* at_ = nullptr;
  };

  explicit DeviceList(std::vector<Device*> devices) : devices_(std::move(devices)) {}

  std::size_t size() const { return devices_.size(); }
  bool empty() const { return devices_.empty(); }
  Iterator begin() const { return Iterator(devices_.data()); }
  Iterator end() const { return Iterator(devices_.data() + devices_.size()); }

 private:
  std::vector<Device*> devices_;
};

}  // namespace gpuctx
