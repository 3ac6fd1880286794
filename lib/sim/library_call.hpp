#pragma once

#include "library_handle.hpp"

namespace gpuctx::sim {

/// Builds the work of one library call: checks each operand, records its access, and queues the work.
class LibraryCall {
 public:
  explicit LibraryCall(const LibraryHandle& handle) : handle_(handle), stream_(streamOf(handle)) {}

  /// A column-major matrix; a strided vector is one with a single row.
  template <class T>
  auto* matrix(T* data, std::int64_t rows, std::int64_t columns, std::int64_t leading) {
    using Element = Value<std::remove_const_t<T>>;
    const Region region(data, rows * sizeof(T), columns, leading * sizeof(T));
    if (reinterpret_cast<std::uintptr_t>(data) % alignof(T) != 0)
      reportAndFail(fmt::format("{} is not aligned to the {} bytes of its type", fmt::ptr(data), alignof(T)));
    work_.accesses.push_back(deviceAccess(*handle_.context, region, !std::is_const_v<T>));
    return reinterpret_cast<std::conditional_t<std::is_const_v<T>, const Element, Element>*>(data);
  }

  /// A scalar input: a host value is taken now, a device value when the work runs.
  template <class T>
  std::function<Value<T>()> scalar(const T* pointer) {
    if (handle_.scalarsOnDevice) return [onDevice = matrix(pointer, 1, 1, 1)] { return *onDevice; };
    return [value = *onHost(pointer)] { return value; };
  }

  /// Whether a scalar is already known to be 0, so that what it multiplies is not read.
  template <class T>
  bool isZero(const T* pointer) const {
    return !handle_.scalarsOnDevice && *onHost(pointer) == Value<T>(0);
  }

  void submit(std::function<void()> run) {
    work_.run = std::move(run);
    enqueue(stream_, std::move(work_));
  }

  /// Work with a scalar result. In host pointer mode the call waits for it.
  template <class T>
  void submit(T* result, const std::function<Value<T>()>& compute) {
    auto* target = handle_.scalarsOnDevice ? matrix(result, 1, 1, 1) : const_cast<Value<T>*>(onHost(result));
    if (!handle_.scalarsOnDevice) requireNotCapturing(stream_);
    work_.run = [=] { *target = compute(); };
    enqueue(stream_, std::move(work_));
    if (!handle_.scalarsOnDevice) synchronize(*stream_.context, pendingOn(stream_));
  }

 private:
  static Stream& streamOf(const LibraryHandle& handle) {
    handle.requireCurrent();
    Stream& stream = streamAt(handle.stream);
    if (stream.context != handle.context) {
      reportAndFail(
          fmt::format("a stream of GPU {} is used on the wrong device: the handle belongs to GPU {}",
                      stream.context->ordinal, handle.context->ordinal));
    }
    return stream;
  }

  template <class T>
  static const Value<T>* onHost(const T* pointer) {
    require(pointer);
    if (const auto allocation = find(pointer); allocation && allocation->kind == MemoryKind::device) {
      reportAndFail("a scalar is in device memory, but the handle is in host pointer mode");
    }
    return reinterpret_cast<const Value<T>*>(pointer);
  }

  const LibraryHandle& handle_;
  Stream& stream_;
  Work work_;
};

}  // namespace gpuctx::sim
