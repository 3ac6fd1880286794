// Note [A command that starts quickly]
// Loading cuBLAS takes about 0.1 s, far longer than listing the GPUs or making a split. So `gpuctx` does not
// link libgpuctx, but the layers up to the context, with this file in place of device/libraries.cpp. It hands
// the subcommands that need more to `gpuctx-compute`, which is the same program with all of the library.

#include "core/errors.hpp"
#include "device/status.hpp"
#include "device/stream_handles.hpp"

namespace gpuctx::detail {

void StreamHandles::makeCublas() { throwInvalid("this program has no cuBLAS"); }
void StreamHandles::makeCusparse() { throwInvalid("this program has no cuSPARSE"); }

// So there is no handle to look after, and no status of theirs.
HandleSettings StreamHandles::defaultSettings(bool /*scalarsOnDevice*/) const { return {}; }
HandleSettings StreamHandles::exchangeSettings(const HandleSettings& wanted) const { return wanted; }
void StreamHandles::dropWorkspace() const {}
void StreamHandles::setMathMode(MathMode /*mode*/) const {}
void StreamHandles::destroyHandles() const {}
std::string describeOther(Error::Library /*library*/, std::string_view /*type*/, int status) {
  return fmt::to_string(status);
}

}  // namespace gpuctx::detail
