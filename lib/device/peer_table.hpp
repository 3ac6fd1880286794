#pragma once

#include "device/physical_gpu.hpp"

namespace gpuctx::detail {

/// Whether GPUCTX_P2P lets peer links be used.
bool peersAllowed();

/// Forgets what is known of the links from a GPU, and turns off those that gpuctx turned on.
void closePeers(PhysicalGpu& gpu);

}  // namespace gpuctx::detail
