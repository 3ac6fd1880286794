#pragma once

#include <gpuctx/export.hpp>
#include <gpuctx/handles.hpp>

#include <memory>

namespace gpuctx {

class Device;
namespace detail {
class StreamHandles;
}

/// A stream with its own cuBLAS and cuSPARSE handles, borrowed from a device by `Device::lease` for use by
/// one thread at a time.
///
/// The handles start with their default settings. Make the device current before you use them. If the lease
/// is taken in a body, its stream first waits for the main stream, and the run waits for its work and
/// includes it in the device's time.
class GPUCTX_API Lease {
 public:
  /// Takes over the other lease. Using a moved-from lease throws an Error.
  Lease(Lease&&) noexcept = default;
  /// Returns this lease's stream to its device, and takes over the other lease.
  Lease& operator=(Lease&& other) noexcept;
  /// Returns the stream and the handles to the device for reuse. Does not block: enqueued work continues.
  ~Lease();

  /// Returns the device that the stream belongs to.
  Device& device() const;
  /// Returns the leased stream, which you may use until the lease is destroyed.
  cudaStream_t stream();
  /// Returns a cuBLAS handle that is bound to `stream()`. It is created on first use.
  cublasHandle_t cublas();
  /// Returns a cuSPARSE handle that is bound to `stream()`. It is created on first use.
  cusparseHandle_t cusparse();
  /// Blocks until the work on `stream()` has finished.
  void synchronize();

 private:
  friend class Device;
  explicit Lease(std::shared_ptr<detail::StreamHandles> handles);
  detail::StreamHandles& handles() const;

  std::shared_ptr<detail::StreamHandles> handles_;
};

}  // namespace gpuctx
