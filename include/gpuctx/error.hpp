#pragma once

#include <gpuctx/export.hpp>

#include <stdexcept>
#include <string>

namespace gpuctx {

/// Everything that gpuctx throws: a caller's mistake, or a failure of CUDA or one of its libraries.
class GPUCTX_API Error : public std::runtime_error {
 public:
  enum class Kind {
    badArgument,    ///< a caller's mistake
    outOfMemory,    ///< on a GPU, or pinned
    noDevice,       ///< there is no GPU that can be used, or not the one that was asked for
    hostResources,  ///< the host has no more threads, or memory
    fatal,          ///< CUDA is lost to this process, which must restart
    other,          ///< any other failure; the process can go on
  };
  /// Whose call failed. `cuda` is the runtime or the driver, which number their errors alike.
  enum class Library {
    gpuctx,
    cuda,
    cublas,
    cusparse,
    cufft,
    cusolver,
    curand,
    nvrtc,
    mpi,
    other,
  };

  Error(Kind kind, const std::string& message, Library library = Library::gpuctx, int status = 0,
        int gpu = -1);
  /// A caller's mistake if the status is 0, and else a failure of some other library.
  explicit Error(const std::string& message, int status = 0, int gpu = -1, bool fatal = false);
  ~Error() override;

  Kind kind() const noexcept { return kind_; }
  Library library() const noexcept { return library_; }
  /// The status of the call that failed, in the numbering of `library()`; 0 for gpuctx's own errors.
  int status() const noexcept { return status_; }
  /// The id of the device concerned, or -1.
  int gpu() const noexcept { return gpu_; }
  bool fatal() const noexcept { return kind_ == Kind::fatal; }

 private:
  Kind kind_;
  Library library_;
  int status_;
  int gpu_;
};

}  // namespace gpuctx
