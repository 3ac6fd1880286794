#pragma once

#include <gpuctx/export.hpp>

#include <stdexcept>
#include <string>

namespace gpuctx {

/// The exception that gpuctx throws, both for invalid use and for failures of CUDA or its libraries. The
/// library stays usable unless `fatal()` is true.
class GPUCTX_API Error : public std::runtime_error {
 public:
  /// What went wrong, for callers that recover from some failures.
  enum class Kind {
    badArgument,    ///< An argument is invalid, or the call is not allowed here.
    outOfMemory,    ///< An allocation of device memory or pinned memory failed.
    noDevice,       ///< No GPU is usable, or the requested one is not.
    hostResources,  ///< The host has run out of threads or memory.
    fatal,          ///< The error is sticky: this process cannot use CUDA again and must restart.
    other,          ///< Any other failure. The process can continue.
  };
  /// The library whose call failed, which determines the meaning of `status()`.
  enum class Library {
    gpuctx,    ///< gpuctx detected the error itself, and the status is 0.
    cuda,      ///< The runtime or the driver, which use the same numbers: a `cudaError_t` or `CUresult`.
    cublas,    ///< The status is a `cublasStatus_t`.
    cusparse,  ///< The status is a `cusparseStatus_t`.
    cufft,     ///< The status is a `cufftResult`.
    cusolver,  ///< The status is a `cusolverStatus_t`.
    curand,    ///< The status is a `curandStatus_t`.
    nvrtc,     ///< The status is an `nvrtcResult`.
    mpi,       ///< The status is an MPI error code.
    other,     ///< The status is from another enumeration that was passed to `check`, or from your code.
  };

  /// Sets every field. `gpu` is a device id, or -1 if no single device is involved.
  Error(Kind kind, const std::string& message, Library library = Library::gpuctx, int status = 0,
        int gpu = -1);
  /// Infers the kind and the library. A status of 0 means invalid use of gpuctx, and any other status means a
  /// failure in `Library::other`.
  explicit Error(const std::string& message, int status = 0, int gpu = -1, bool fatal = false);
  /// Defined in libgpuctx, so that plug-ins and the program catch the same type.
  ~Error() override;

  /// Returns the category of the failure. Test this rather than the text of `what()`.
  Kind kind() const noexcept { return kind_; }
  /// Returns the library that `status()` comes from.
  Library library() const noexcept { return library_; }
  /// Returns the status code of the failed call, or 0 for an error that gpuctx detected itself.
  int status() const noexcept { return status_; }
  /// Returns the id of the device involved, or -1 if there is none.
  int gpu() const noexcept { return gpu_; }
  /// Returns true if the process must restart before it can use CUDA again.
  bool fatal() const noexcept { return kind_ == Kind::fatal; }

 private:
  Kind kind_;
  Library library_;
  int status_;
  int gpu_;
};

}  // namespace gpuctx
