#pragma once

#include <gpuctx/device.hpp>

namespace gpuctx::detail {

/// Some chipsets report a peer link and then deliver wrong bytes. So `from` writes a pattern to the memory of
/// `to` and reads one from it, in gpuctx's pools if `pooled`. Returns whether both arrived intact.
bool carriesPattern(Device& from, Device& to, bool pooled);

}  // namespace gpuctx::detail
