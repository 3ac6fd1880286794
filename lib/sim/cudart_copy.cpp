// The runtime's copies and fills, with the least waiting that CUDA promises for each.

#include <cuda_runtime_api.h>
#include <cstring>

#include "counters.hpp"
#include "kernel/registration.hpp"
#include "scheduler.hpp"

using namespace gpuctx::sim;

namespace {

struct Copy {
  void* to;
  size_t toPitch;
  const void* from;
  size_t fromPitch;
  size_t width;
  size_t rows;

  void operator()() const {
    for (size_t row = 0; row < rows; ++row) {
      std::memmove(static_cast<char*>(to) + row * toPitch, static_cast<const char*>(from) + row * fromPitch,
                   width);
    }
  }
};

bool onDevice(const Access& access) { return access.allocation && !access.allocation->onHost(); }

/// Without peer access the copy goes through the host, and is not corrupted.
bool crossesCorruptLink(const Access& to, const Access& from) {
  if (!onDevice(to) || !onDevice(from)) return false;
  const auto corrupts = [](const Context& user, const Allocation& remote) {
    const Gpu& owner = remote.context->gpu();
    return &user != remote.context && canAccess(user, remote) &&
           (user.gpu().has("corrupt-p2p") || owner.has("corrupt-p2p") ||
            (remote.pool && owner.has("corrupt-pool")));
  };
  return corrupts(*to.allocation->context, *from.allocation) ||
         corrupts(*from.allocation->context, *to.allocation);
}

/// Only cudaMemcpyPeer can copy to or from a pool that the stream's GPU has no access to.
void requirePoolAccess(const Context& context, const Access& to, const Access& from) {
  if (!onDevice(to) || !onDevice(from) || to.allocation->context == from.allocation->context) return;
  for (const Access* side : {&to, &from})
    require(!side->allocation->pool || canAccess(context, *side->allocation));
}

void copy(Copy job, cudaMemcpyKind kind, cudaStream_t handle, bool async, bool isPeerCopy = false) {
  currentContext();
  Stream& stream = streamAt(handle);
  require(kind >= cudaMemcpyHostToHost && kind <= cudaMemcpyDefault, cudaErrorInvalidMemcpyDirection);
  require(job.toPitch >= job.width && job.fromPitch >= job.width, cudaErrorInvalidPitchValue);
  if (job.width == 0 || job.rows == 0) return;
  const Access to = copyAccess({job.to, job.width, job.rows, job.toPitch}, true);
  const Access from = copyAccess({job.from, job.width, job.rows, job.fromPitch}, false);
  const bool toDevice = kind == cudaMemcpyHostToDevice || kind == cudaMemcpyDeviceToDevice;
  const bool fromDevice = kind == cudaMemcpyDeviceToHost || kind == cudaMemcpyDeviceToDevice;
  if ((toDevice && !to.allocation) || (fromDevice && !from.allocation)) {
    reportAndFail("the kind of copy says device memory, but the pointer is to pageable host memory");
  }
  if (to.region.overlaps(from.region) && to.region != from.region)
    reportAndFail("the source and the target overlap");
  if (!async || !to.allocation || !from.allocation) requireNoCapture();
  if (!isPeerCopy) requirePoolAccess(*stream.context, to, from);
  const bool lazy = async && (onDevice(to) || onDevice(from)) && stream.context->gpu().has("lazy-pageable");

  std::function<void()> run = job;
  const bool isStaged = !from.allocation && onDevice(to) && !lazy && !stream.capture;
  if (isStaged) {
    // Pageable memory is staged before the call returns; the device gets it later.
    if (!async) synchronize(*stream.context, pendingOn(stream));
    auto stage = std::make_shared<std::vector<char>>(job.width * job.rows);
    Copy{stage->data(), job.width, job.from, job.fromPitch, job.width, job.rows}();
    run = [=] { Copy{job.to, job.toPitch, stage->data(), job.width, job.width, job.rows}(); };
  } else if (crossesCorruptLink(to, from)) {
    run = [=] {
      job();
      static_cast<char*>(job.to)[job.width / 2] ^= 0x10;
    };
  }
  enqueue(stream, {run, isStaged ? std::vector{to} : std::vector{to, from}});
  countTraffic(onDevice(to) ? to.allocation->context : nullptr,
               onDevice(from) ? from.allocation->context : nullptr, job.width * job.rows);
  const bool blocks = onDevice(to) ? !async && from.allocation && !onDevice(from)
                                   : !async || !to.allocation || !onDevice(from);
  if (blocks && !lazy && !stream.capture) synchronize(*stream.context, pendingOn(stream));
}

void fill(void* to, size_t pitch, int value, size_t width, size_t rows, cudaStream_t handle, bool async) {
  currentContext();
  Stream& stream = streamAt(handle);
  const Access access = deviceAccess(*stream.context, {to, width, rows, pitch}, true);
  if (!access.allocation) return;
  enqueue(stream, {[=] {
                     for (size_t row = 0; row < rows; ++row)
                       std::memset(static_cast<char*>(to) + row * pitch, value, width);
                   },
                   {access}});
  if (!async && !onDevice(access)) synchronize(*stream.context, pendingOn(stream));
}

void requireOn(int ordinal, const void* pointer, size_t bytes) {
  gpuAt(ordinal);
  const Access access = copyAccess({pointer, bytes}, false);
  if (onDevice(access) && access.allocation->context->ordinal != ordinal) {
    reportAndFail(fmt::format("memory of GPU {} is used on the wrong device: it is passed as GPU {}'s",
                              access.allocation->context->ordinal, ordinal));
  }
}

/// Where a slice of a box begins in a pitched allocation.
char* sliceAt(const cudaPitchedPtr& memory, cudaPos corner, size_t slice) {
  return static_cast<char*>(memory.ptr) + ((corner.z + slice) * memory.ysize + corner.y) * memory.pitch +
         corner.x;
}

void requireBoxFits(const cudaPitchedPtr& memory, cudaPos corner, cudaExtent extent) {
  require(extent.width <= memory.pitch, cudaErrorInvalidPitchValue);
  require(corner.x + extent.width <= memory.pitch);
  require(corner.z + extent.depth <= 1 || corner.y + extent.height <= memory.ysize);
}

/// A 3-D copy is a 2-D copy of each slice. CUDA arrays are not simulated, so no handle of one is valid.
template <class Parameters>
void copy3D(const Parameters& box, cudaMemcpyKind kind, cudaStream_t stream, bool async,
            bool isPeerCopy = false) {
  require(!box.dstArray && !box.srcArray);
  requireBoxFits(box.dstPtr, box.dstPos, box.extent);
  requireBoxFits(box.srcPtr, box.srcPos, box.extent);
  for (size_t slice = 0; slice < box.extent.depth; ++slice) {
    copy({sliceAt(box.dstPtr, box.dstPos, slice), box.dstPtr.pitch, sliceAt(box.srcPtr, box.srcPos, slice),
          box.srcPtr.pitch, box.extent.width, box.extent.height},
         kind, stream, async, isPeerCopy);
  }
}

void copy3DBetweenPeers(const cudaMemcpy3DPeerParms& box, cudaStream_t stream, bool async) {
  requireOn(box.dstDevice, box.dstPtr.ptr, 1);
  requireOn(box.srcDevice, box.srcPtr.ptr, 1);
  copy3D(box, cudaMemcpyDeviceToDevice, stream, async, true);
}

/// A peer copy without a stream is ordered with all the work of both devices, before and after.
void orderWithDevices(int toDevice, int fromDevice, const std::function<void()>& queueCopy) {
  Context& context = currentContext();
  for (const int ordinal : {toDevice, fromDevice}) wait(pendingIn(runtimeContext(ordinal)));
  queueCopy();
  synchronize(context, pendingIn(context));
}

void fill3D(const cudaPitchedPtr& to, int value, cudaExtent extent, cudaStream_t stream, bool async) {
  requireBoxFits(to, {}, extent);
  for (size_t slice = 0; slice < extent.depth; ++slice)
    fill(sliceAt(to, {}, slice), to.pitch, value, extent.width, extent.height, stream, async);
}

void* symbolBytes(const void* symbol, size_t bytes, size_t offset) {
  const Allocation& variable = registeredVariable(symbol);
  require(offset <= variable.bytes && bytes <= variable.bytes - offset);
  return static_cast<char*>(variable.base) + offset;
}

}  // namespace

cudaError_t cudaMemcpy(void* to, const void* from, size_t bytes, cudaMemcpyKind kind) {
  return runtimeCall([&] { copy({to, bytes, from, bytes, bytes, 1}, kind, nullptr, false); });
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t stream) {
  return runtimeCall([&] { copy({to, bytes, from, bytes, bytes, 1}, kind, stream, true); });
}

cudaError_t cudaMemcpy2D(void* to, size_t toPitch, const void* from, size_t fromPitch, size_t width,
                         size_t rows, cudaMemcpyKind kind) {
  return runtimeCall([&] { copy({to, toPitch, from, fromPitch, width, rows}, kind, nullptr, false); });
}

cudaError_t cudaMemcpy2DAsync(void* to, size_t toPitch, const void* from, size_t fromPitch, size_t width,
                              size_t rows, cudaMemcpyKind kind, cudaStream_t stream) {
  return runtimeCall([&] { copy({to, toPitch, from, fromPitch, width, rows}, kind, stream, true); });
}

cudaError_t cudaMemcpyPeerAsync(void* to, int toDevice, const void* from, int fromDevice, size_t bytes,
                                cudaStream_t stream) {
  return runtimeCall([&] {
    requireOn(toDevice, to, bytes);
    requireOn(fromDevice, from, bytes);
    copy({to, bytes, from, bytes, bytes, 1}, cudaMemcpyDeviceToDevice, stream, true, true);
  });
}

cudaError_t cudaMemcpyPeer(void* to, int toDevice, const void* from, int fromDevice, size_t bytes) {
  return runtimeCall([&] {
    requireOn(toDevice, to, bytes);
    requireOn(fromDevice, from, bytes);
    orderWithDevices(toDevice, fromDevice, [&] {
      copy({to, bytes, from, bytes, bytes, 1}, cudaMemcpyDeviceToDevice, nullptr, false, true);
    });
  });
}

cudaError_t cudaMemcpy3D(const cudaMemcpy3DParms* box) {
  return runtimeCall([&] { copy3D(*box, box->kind, nullptr, false); });
}

cudaError_t cudaMemcpy3DAsync(const cudaMemcpy3DParms* box, cudaStream_t stream) {
  return runtimeCall([&] { copy3D(*box, box->kind, stream, true); });
}

cudaError_t cudaMemcpy3DPeer(const cudaMemcpy3DPeerParms* box) {
  return runtimeCall([&] {
    orderWithDevices(box->dstDevice, box->srcDevice, [&] { copy3DBetweenPeers(*box, nullptr, false); });
  });
}

cudaError_t cudaMemcpy3DPeerAsync(const cudaMemcpy3DPeerParms* box, cudaStream_t stream) {
  return runtimeCall([&] { copy3DBetweenPeers(*box, stream, true); });
}

cudaError_t cudaMemcpyToSymbol(const void* symbol, const void* from, size_t bytes, size_t offset,
                               cudaMemcpyKind kind) {
  return runtimeCall([&] {
    copy({symbolBytes(symbol, bytes, offset), bytes, from, bytes, bytes, 1}, kind, nullptr, false);
  });
}

cudaError_t cudaMemcpyToSymbolAsync(const void* symbol, const void* from, size_t bytes, size_t offset,
                                    cudaMemcpyKind kind, cudaStream_t stream) {
  return runtimeCall(
      [&] { copy({symbolBytes(symbol, bytes, offset), bytes, from, bytes, bytes, 1}, kind, stream, true); });
}

cudaError_t cudaMemcpyFromSymbol(void* to, const void* symbol, size_t bytes, size_t offset,
                                 cudaMemcpyKind kind) {
  return runtimeCall(
      [&] { copy({to, bytes, symbolBytes(symbol, bytes, offset), bytes, bytes, 1}, kind, nullptr, false); });
}

cudaError_t cudaMemcpyFromSymbolAsync(void* to, const void* symbol, size_t bytes, size_t offset,
                                      cudaMemcpyKind kind, cudaStream_t stream) {
  return runtimeCall(
      [&] { copy({to, bytes, symbolBytes(symbol, bytes, offset), bytes, bytes, 1}, kind, stream, true); });
}

cudaError_t cudaMemset(void* to, int value, size_t bytes) {
  return runtimeCall([&] { fill(to, bytes, value, bytes, 1, nullptr, false); });
}

cudaError_t cudaMemsetAsync(void* to, int value, size_t bytes, cudaStream_t stream) {
  return runtimeCall([&] { fill(to, bytes, value, bytes, 1, stream, true); });
}

cudaError_t cudaMemset2D(void* to, size_t pitch, int value, size_t width, size_t rows) {
  return runtimeCall([&] { fill(to, pitch, value, width, rows, nullptr, false); });
}

cudaError_t cudaMemset2DAsync(void* to, size_t pitch, int value, size_t width, size_t rows,
                              cudaStream_t stream) {
  return runtimeCall([&] { fill(to, pitch, value, width, rows, stream, true); });
}

cudaError_t cudaMemset3D(cudaPitchedPtr to, int value, cudaExtent extent) {
  return runtimeCall([&] { fill3D(to, value, extent, nullptr, false); });
}

cudaError_t cudaMemset3DAsync(cudaPitchedPtr to, int value, cudaExtent extent, cudaStream_t stream) {
  return runtimeCall([&] { fill3D(to, value, extent, stream, true); });
}
