#pragma once

#include <map>
#include <mutex>

#include "device/physical_gpu.hpp"

namespace gpuctx::detail {

/// The state of the peer link from each GPU to each other. Thread-safe.
class PeerTable {
 public:
  /// Reads GPUCTX_P2P.
  PeerTable();

  PeerLink link(PhysicalGpu& from, PhysicalGpu& to);
  /// Enables and tests the link, if it is possible and has not been tried.
  PeerLink open(Device& from, Device& to);
  /// Forgets the links from a GPU, and disables those that gpuctx enabled.
  void close(PhysicalGpu& gpu);

 private:
  /// A link that has been tried. It is valid until either GPU is reset.
  struct Entry {
    PeerLink link;
    ContextId fromId;
    ContextId toId;
    bool isEnabledByGpuctx;
    bool hasPoolAccess = false;
  };
  using Entries = std::map<std::pair<PhysicalGpu*, PhysicalGpu*>, Entry>;

  static Entry enable(Device& from, Device& to);
  static std::string findFault(Device& from, Device& to, Entry& entry);
  static void disable(const PhysicalGpu& from, PhysicalGpu& to, Entry& entry);

  bool isAllowed_;
  /// Locked while a link is tested, which waits for both GPUs. Queries lock only the other mutex.
  std::mutex testMutex_;
  std::mutex mutex_;
  Entries entries_;
};

}  // namespace gpuctx::detail
