#pragma once

#include <array>
#include <functional>
#include <span>

#include "core/first_error.hpp"
#include "cuda/event.hpp"
#include "device/part.hpp"

namespace gpuctx::detail {

/// Every call that uses main streams creates one of these: runs, arrays and linear algebra.
///
/// It locks some devices for its lifetime. Each lock is granted in order of arrival, and they are taken in
/// order of id, so scopes cannot deadlock or starve. Scopes over disjoint devices run side by side. A thread
/// has at most one scope at a time.
class DeviceScope {
 public:
  /// `call` names the public function in error messages. The devices may be in any order, and may repeat.
  /// Throws inside a body, since the enclosing run holds locks and this could deadlock.
  DeviceScope(const char* call, Devices devices);
  DeviceScope(const DeviceScope&) = delete;
  DeviceScope& operator=(const DeviceScope&) = delete;
  ~DeviceScope();

  /// In order of id.
  const Devices& devices() const { return devices_; }

  /// Creates the missing main streams concurrently, and the handles too if asked.
  void start(bool withHandles = false) const;

  /// Calls `action`, which queues work on the main streams, and does not block. That work waits for what is
  /// on the default streams, which then wait for it. If the action throws, this synchronizes the devices.
  void enqueue(const std::function<void()>& action) const;

  /// Calls `work(i)` for each part concurrently, with its device current, and waits for all GPU work. The
  /// parts' devices must be in this scope. The calling thread runs the first part if `firstOnCaller`, and
  /// workers run the rest. Returns the seconds that this took, or throws what `error` has collected.
  double run(std::span<const Part> parts, bool firstOnCaller, FirstError& error,
             const std::function<void(std::size_t)>& work) const;

  /// Device::synchronize for each device.
  void synchronize() const;

 private:
  Devices devices_;
};

/// The events that a scope's calls reuse on each device.
struct ScopeEvents {
  explicit ScopeEvents(Device& device);
  static ScopeEvents& of(Device& device);

  Event ordering;               ///< between the main stream and a default stream
  std::array<Event, 3> timing;  ///< enough for two chunks in flight
};

}  // namespace gpuctx::detail
