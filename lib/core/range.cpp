#include <gpuctx/range.hpp>

#include <fmt/format.h>
#include <ostream>

namespace gpuctx {

std::ostream& operator<<(std::ostream& out, Range range) {
  return out << fmt::format("[{}, {})", range.begin, range.end);
}

}  // namespace gpuctx
