#pragma once

#include <gpuctx/export.hpp>

#include <iosfwd>
#include <string>

namespace gpuctx {

enum class PeerState {
  local,     ///< the same GPU, so no link is needed
  possible,  ///< the hardware has a link, and gpuctx has not needed it yet
  inUse,     ///< open, and it carried a test pattern intact
  staged,    ///< data goes through the host
};

/// How one device reaches the memory of another. The other direction has a state of its own.
struct PeerLink {
  PeerState state = PeerState::local;
  std::string reason = {};  ///< why it is staged
  bool corrupts = false;    ///< whether that is because it delivered wrong bytes

  /// Whether kernels may use the other device's pointers now.
  bool direct() const { return state == PeerState::local || state == PeerState::inUse; }
};

/// Prints "local", "possible", "in use" or "staged".
GPUCTX_API std::ostream& operator<<(std::ostream& out, PeerState state);

}  // namespace gpuctx
