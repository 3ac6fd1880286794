#pragma once

#include <gpuctx/export.hpp>

#include <iosfwd>
#include <string>

namespace gpuctx {

/// Whether one device can access the memory of another directly.
enum class PeerState {
  local,     ///< Both devices are on the same GPU, so no link is needed.
  possible,  ///< The hardware supports peer access, but gpuctx has not enabled it yet.
  inUse,     ///< Peer access is enabled, and a test pattern arrived intact.
  staged,    ///< There is no peer access, so copies go through host memory.
};

/// How one device accesses the memory of another. The opposite direction has its own state.
struct PeerLink {
  PeerState state = PeerState::local;  ///< The state at the time of the query.
  std::string reason = {};             ///< Why the link is staged; empty in the other states.
  bool corrupts = false;               ///< Whether it is staged because the test pattern arrived corrupted.

  /// Returns true if kernels can dereference pointers to the other device's memory now.
  bool direct() const { return state == PeerState::local || state == PeerState::inUse; }
};

/// Prints "local", "possible", "in use" or "staged".
GPUCTX_API std::ostream& operator<<(std::ostream& out, PeerState state);

}  // namespace gpuctx
