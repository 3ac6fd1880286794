#pragma once

#include <gpuctx/device.hpp>

#include "device/slices.hpp"

namespace gpuctx::detail {

/// All that can be set on a cuBLAS and a cuSPARSE handle and read back, with the enumerations as numbers.
struct HandleSettings {
  cudaStream_t blasStream;
  int blasPointerMode;
  int mathMode;
  int atomicsMode;
  int smCountTarget;
  cudaStream_t sparseStream;
  int sparsePointerMode;
};

/// A stream with the handles that are bound to it: a device's main ones, or a lease's. It is made and its
/// handles are asked for with the device current; it may be destroyed anywhere.
class StreamHandles {
 public:
  StreamHandles(Device& owner, ContextId life, CUgreenCtx green);
  StreamHandles(const StreamHandles&) = delete;
  StreamHandles& operator=(const StreamHandles&) = delete;
  ~StreamHandles();

  void makeCublas();
  void makeCusparse();
  HandleSettings defaultSettings(bool scalarsOnDevice = false) const;
  /// Returns the settings before, which for a handle that is yet to be made are its defaults. What is as it
  /// should be is not set again, since setting a stream drops a workspace that the user gave to cuBLAS.
  HandleSettings exchangeSettings(const HandleSettings& wanted) const;
  void dropWorkspace() const;
  void setMathMode(MathMode mode) const;

  Device& device;
  const ContextId contextId;
  cudaStream_t stream = nullptr;
  cublasHandle_t cublas = nullptr;
  cusparseHandle_t cusparse = nullptr;
  bool leased = false;
  /// A body of its device has used this lease. Until it ends, later bodies may use its stream without asking
  /// for it, as a cuFFT plan does.
  bool isKeptByBodies = false;

 private:
  void destroyHandles() const;
};

}  // namespace gpuctx::detail
