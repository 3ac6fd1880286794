#pragma once

#include <memory>
#include <vector>

#include "device/stream_handles.hpp"

namespace gpuctx::detail {

/// The streams that one call of a body uses beside its device's main stream: leases, and its thread's
/// per-thread default stream. Each waits for the main stream first, and the main stream waits for each
/// afterwards. So whatever waits for the main stream, or times it, covers them too.
class BodyStreams {
 public:
  /// On the body's thread, before the body.
  explicit BodyStreams(Device& device);
  BodyStreams(const BodyStreams&) = delete;
  BodyStreams& operator=(const BodyStreams&) = delete;
  /// Joins the streams if an exception skipped `join`.
  ~BodyStreams();

  /// Call it when a lease is taken or used. It adds the lease to this thread's body. On another thread, such
  /// as one of the body's OpenMP team, it adds it to the body that is running on the lease's device.
  static void add(const std::shared_ptr<StreamHandles>& lease, bool isNew);

  /// After the body.
  void join();

 private:
  Device& device_;
  std::vector<std::shared_ptr<StreamHandles>> leases_;  ///< guarded by the device's mutex
};

}  // namespace gpuctx::detail
