#pragma once

#include <functional>
#include <vector>

#include "copy/copy.hpp"
#include "device/device_scope.hpp"

namespace gpuctx::detail {

/// Copies that belong together, such as those of one halo exchange or one scatter. Different devices work
/// side by side, and the copies to one device happen in order.
///
/// In a *peer copy*, gpuctx has allocated both sides on devices. In a *user copy*, one side is memory that
/// the user passed. All those devices must be in the caller's DeviceScope, and no target may be another
/// copy's source.
class CopyBatch {
 public:
  /// These two only record. `accumulate` records a peer copy that adds its source to its target, as floats or
  /// doubles according to `floatBytes`.
  void copy(const Copy& copy);
  void accumulate(const Copy& copy, std::size_t floatBytes);

  /// Puts the copies on the main streams. Each waits for what is queued on its devices, which then wait for
  /// it. The user's memory must be on the host; if it is pageable, it has been read or written on return.
  ///
  /// `overlapped` may queue work that touches no target and writes no source. The copies between devices,
  /// none of which may accumulate, then run beside that work.
  void enqueue(const std::function<void()>& overlapped = {}) const;

  /// For a batch of user copies, whose memory may be of any kind. Waits for the
  /// scope's devices, whose work may be using that memory, and then for the copies.
  void run(const DeviceScope& scope) const;

 private:
  struct PeerCopy {
    Copy copy;
    std::size_t floatBytes = 0;  ///< 0 unless it accumulates
    void enqueue(StreamRef stream) const;
  };

  void enqueueUserCopies() const;
  void enqueuePeerCopies(const std::function<void()>& overlapped) const;

  std::vector<Copy> userCopies_;
  std::vector<PeerCopy> peerCopies_;
};

}  // namespace gpuctx::detail
