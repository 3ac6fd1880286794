#pragma once

#include <gpuctx/export.hpp>

#include <stdexcept>
#include <string>

namespace gpuctx {

/// Everything that gpuctx throws: a caller's mistake, or a failure of CUDA or one of its libraries.
class GPUCTX_API Error : public std::runtime_error {
 public:
  explicit Error(const std::string& message, int status = 0, int gpu = -1, bool fatal = false);
  ~Error() override;

  /// The status of the call that failed, in its library's numbering; 0 for a caller's mistake.
  int status() const noexcept { return status_; }
  /// The id of the device concerned, or -1.
  int gpu() const noexcept { return gpu_; }
  /// Whether CUDA is lost to this process, which must then restart.
  bool fatal() const noexcept { return fatal_; }

 private:
  int status_;
  int gpu_;
  bool fatal_;
};

}  // namespace gpuctx
