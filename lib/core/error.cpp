#include <gpuctx/error.hpp>

namespace gpuctx {

Error::Error(const std::string& message, int status, int gpu, bool fatal)
    : std::runtime_error(message), status_(status), gpu_(gpu), fatal_(fatal) {}

Error::~Error() = default;

}  // namespace gpuctx
