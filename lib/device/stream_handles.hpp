#pragma once

#include "cuda/stream_ref.hpp"

namespace gpuctx::detail {

/// All that can be set on a cuBLAS and a cuSPARSE handle and read back, with the enumerations as integers.
struct HandleSettings {
  cudaStream_t blasStream;
  int blasPointerMode;
  int mathMode;
  int atomicsMode;
  int smCountTarget;
  cudaStream_t sparseStream;
  int sparsePointerMode;
};

/// A stream and the handles that are bound to it: a device's main ones, or a lease's. The device must be
/// current to create it or its handles, but not to destroy it.
class StreamHandles {
 public:
  StreamHandles(Device& owner, ContextId id, CUgreenCtx green);
  StreamHandles(const StreamHandles&) = delete;
  StreamHandles& operator=(const StreamHandles&) = delete;
  ~StreamHandles();

  /// False after a reset.
  bool isLive() const;

  /// They do nothing if the handle exists.
  void createCublas();
  void createCusparse();

  HandleSettings defaultSettings(bool scalarsOnDevice = false) const;
  /// Returns the previous settings, or the defaults for a handle that does not exist yet. It sets only what
  /// differs, since setting the stream drops a workspace that the user gave to cuBLAS.
  HandleSettings exchangeSettings(const HandleSettings& wanted) const;
  void resetWorkspace() const;
  void setMathMode(MathMode mode) const;

  Device& device;
  const ContextId contextId;
  StreamRef stream;
  cublasHandle_t cublas = nullptr;
  cusparseHandle_t cusparse = nullptr;
  bool isLeased = false;
  /// A body on its device has used this lease. Until the lease is destroyed, later bodies may use its stream
  /// without calling `stream()`, as a cuFFT plan does.
  bool isUsedByBodies = false;
};

}  // namespace gpuctx::detail
