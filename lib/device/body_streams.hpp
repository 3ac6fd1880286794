#pragma once

#include <memory>
#include <vector>

#include "device/stream_handles.hpp"

namespace gpuctx::detail {

/// The streams that one call of a body uses beside its device's main stream: leases, and its thread's
/// per-thread default stream. Each starts after the main stream and is joined to it afterwards, so that all
/// that waits for the main stream, or times it, covers them too.
class BodyStreams {
 public:
  /// On the body's thread, before the body.
  explicit BodyStreams(Device& device);
  BodyStreams(const BodyStreams&) = delete;
  BodyStreams& operator=(const BodyStreams&) = delete;
  /// Joins the streams if an exception has kept `join` from doing it.
  ~BodyStreams();

  /// Call when a lease is taken or used. It counts for this thread's body.
  /// On another thread, such as one of the body's OpenMP team, it counts for the body that runs on its
  /// device.
  static void add(const std::shared_ptr<StreamHandles>& lease, bool isJustTaken);

  /// After the body.
  void join();

 private:
  Device& device_;
  std::vector<std::shared_ptr<StreamHandles>> leases_;  ///< guarded by the device's mutex
};

}  // namespace gpuctx::detail
