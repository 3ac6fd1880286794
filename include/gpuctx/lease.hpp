#pragma once

#include <gpuctx/export.hpp>
#include <gpuctx/handles.hpp>

#include <memory>

namespace gpuctx {

class Device;
namespace detail {
class StreamHandles;
}

/// A stream and handles of one device for one thread, starting with their defaults. Make the device current
/// to use them. At its end they go back for reuse; work on the stream carries on. In a body it starts after
/// the main stream, and counts in the body's wait and time.
class GPUCTX_API Lease {
 public:
  Lease(Lease&&) noexcept = default;
  Lease& operator=(Lease&& other) noexcept;
  ~Lease();

  Device& device() const;
  cudaStream_t stream();
  /// Made on first use, and bound to `stream()`.
  cublasHandle_t cublas();
  cusparseHandle_t cusparse();
  /// Waits for `stream()`.
  void synchronize();

 private:
  friend class Device;
  explicit Lease(std::shared_ptr<detail::StreamHandles> channel);
  detail::StreamHandles& channel() const;

  std::shared_ptr<detail::StreamHandles> channel_;
};

}  // namespace gpuctx
