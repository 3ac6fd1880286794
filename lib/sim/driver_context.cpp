// The driver's contexts, and the green contexts that slices are made of.

#include <cuda.h>
#include <algorithm>
#include <utility>

#include "stream.hpp"

using namespace gpuctx::sim;

namespace {

struct GreenContext {
  Context* context;
  unsigned firstSm;
  unsigned smCount;
};

auto& descriptions = *new Registry<unsigned, CUdevResourceDesc>("resource description");
auto& greenContexts = *new Registry<GreenContext, CUgreenCtx>("green context");

CUcontext handleOf(Context* context) { return reinterpret_cast<CUcontext>(context); }

/// Unlike the runtime, the driver starts nothing by itself.
Context& contextAt(CUcontext handle) {
  require(handle || !contextStack().empty(), cudaErrorDeviceUninitialized);
  Context& context = handle ? *reinterpret_cast<Context*>(handle) : *contextStack().back();
  require(context.id != 0, cudaErrorContextIsDestroyed);
  gpuAt(context.ordinal);
  return context;
}

/// The smallest SM group of a resource is stored in the driver's private padding.
unsigned char& smallestGroup(CUdevResource& resource) { return resource._internal_padding[0]; }

}  // namespace

CUresult cuInit(unsigned /*flags*/) {
  return driverCall([] {});
}

CUresult cuDeviceGet(CUdevice* device, int ordinal) {
  return driverCall([&] {
    gpuAt(ordinal);
    *device = ordinal;
  });
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* handle, CUdevice device) {
  return driverCall([&] {
    Context& context = primaryContext(device);
    context.start();
    ++context.retained;
    *handle = handleOf(&context);
  });
}

CUresult cuDevicePrimaryCtxRelease(CUdevice device) {
  return driverCall([&] {
    Context& context = primaryContext(device);
    require(context.retained > 0, cudaErrorDeviceUninitialized);
    if (--context.retained == 0 && !context.retainedByRuntime) context.destroy();
  });
}

CUresult cuDevicePrimaryCtxGetState(CUdevice device, unsigned* flags, int* active) {
  return driverCall([&] {
    *flags = 0;
    *active = primaryContext(device).id != 0;
  });
}

CUresult cuCtxDestroy(CUcontext handle) {
  return driverCall([&] {
    Context& context = contextAt(handle);
    context.destroy();
    if (!contextStack().empty() && contextStack().back() == &context) setCurrent(nullptr);
  });
}

CUresult cuCtxGetCurrent(CUcontext* context) {
  return driverCall([&] { *context = contextStack().empty() ? nullptr : handleOf(contextStack().back()); });
}

CUresult cuCtxSetCurrent(CUcontext context) {
  return driverCall([&] { setCurrent(reinterpret_cast<Context*>(context)); });
}

CUresult cuCtxPushCurrent(CUcontext context) {
  return driverCall([&] {
    require(context);
    contextStack().push_back(&contextAt(context));
  });
}

CUresult cuCtxPopCurrent(CUcontext* context) {
  return driverCall([&] {
    require(!contextStack().empty(), cudaErrorDeviceUninitialized);
    if (context) *context = handleOf(contextStack().back());
    setCurrent(nullptr);
  });
}

CUresult cuCtxGetId(CUcontext context, unsigned long long* id) {
  return driverCall([&] { *id = contextAt(context).id; });
}

CUresult cuCtxGetFlags(unsigned* flags) {
  return driverCall([&] { *flags = contextAt(nullptr).flags; });
}

CUresult cuCtxSetFlags(unsigned flags) {
  return driverCall([&] { contextAt(nullptr).flags = flags | CU_CTX_MAP_HOST; });
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode* mode) {
  return driverCall([&] {
    *mode = static_cast<CUstreamCaptureMode>(
        std::exchange(threadCaptureMode, static_cast<cudaStreamCaptureMode>(*mode)));
  });
}

CUresult cuCtxGetDevice(CUdevice* device) {
  return driverCall([&] { *device = contextAt(nullptr).ordinal; });
}

CUresult cuCtxEnablePeerAccess(CUcontext peer, unsigned /*flags*/) {
  return driverCall([&] { contextAt(nullptr).enablePeer(contextAt(peer)); });
}

CUresult cuCtxDisablePeerAccess(CUcontext peer) {
  return driverCall([&] { contextAt(nullptr).disablePeer(contextAt(peer)); });
}

CUresult cuStreamGetCtx_v2(CUstream stream, CUcontext* context, CUgreenCtx* green) {
  return driverCall([&] {
    const Stream& found = streamAt(stream);
    if (context) *context = handleOf(found.context);
    if (!green) return;
    const auto entry = std::ranges::find_if(greenContexts.live,
                                            [&](const auto& e) { return e.second == found.greenContext; });
    *green = entry == greenContexts.live.end() ? nullptr
                                               : static_cast<CUgreenCtx>(const_cast<void*>(entry->first));
  });
}

CUresult cuDeviceGetDevResource(CUdevice device, CUdevResource* resource, CUdevResourceType type) {
  return driverCall([&] {
    const Model& model = *gpuAt(device).model;
    require(type == CU_DEV_RESOURCE_TYPE_SM);
    *resource = {};
    resource->type = type;
    resource->sm.smCount = model.sms;
    smallestGroup(*resource) = model.major >= 9 ? 8 : 2;
  });
}

CUresult cuDevSmResourceSplitByCount(CUdevResource* groups, unsigned* count, const CUdevResource* input,
                                     CUdevResource* rest, unsigned /*flags*/, unsigned least) {
  return driverCall([&] {
    CUdevResource group = *input;
    const unsigned total = input->sm.smCount;
    const unsigned step = std::exchange(smallestGroup(group), 0);
    require(step > 0 && least <= total, static_cast<cudaError_t>(CUDA_ERROR_INVALID_RESOURCE_CONFIGURATION));
    group.sm.smCount = std::min(total, std::max(1U, (least + step - 1) / step) * step);
    // Groups of 8 must each lie within one cluster of SMs, which leaves some SMs over.
    const unsigned most = total / group.sm.smCount - (group.sm.smCount == 8 ? 1 : 0);
    *count = groups ? std::min(*count, most) : most;
    if (groups) std::fill_n(groups, *count, group);
    if (rest) (*rest = group).sm.smCount = total - *count * group.sm.smCount;
  });
}

CUresult cuDevResourceGenerateDesc(CUdevResourceDesc* description, CUdevResource* resources, unsigned count) {
  return driverCall([&] {
    require(count > 0);
    *description = descriptions.add(std::make_shared<unsigned>(count * resources->sm.smCount));
  });
}

CUresult cuGreenCtxCreate(CUgreenCtx* green, CUdevResourceDesc description, CUdevice device, unsigned flags) {
  return driverCall([&] {
    const unsigned smCount = *descriptions.at(description);
    require(flags == CU_GREEN_CTX_DEFAULT_STREAM);
    Context& context = runtimeContext(device);
    ++context.greenContexts;
    unsigned firstSm = 0;
    for (const auto& [handle, other] : greenContexts.live) {
      if (other->context == &context) firstSm = std::max(firstSm, other->firstSm + other->smCount);
    }
    *green = greenContexts.add(std::make_shared<GreenContext>(&context, firstSm, smCount));
  });
}

CUresult cuGreenCtxDestroy(CUgreenCtx handle) {
  return driverCall([&] {
    if (greenContexts.at(handle).use_count() > 1) reportAndFail("the green context still has streams");
    --greenContexts.at(handle)->context->greenContexts;
    greenContexts.remove(handle);
  });
}

CUresult cuGreenCtxStreamCreate(CUstream* handle, CUgreenCtx green, unsigned flags, int /*priority*/) {
  return driverCall([&] {
    require(flags == CU_STREAM_NON_BLOCKING);
    const auto stream = Stream::create(contextAt(handleOf(greenContexts.at(green)->context)), false);
    stream->greenContext = greenContexts.at(green);
    stream->firstSm = greenContexts.at(green)->firstSm;
    stream->smCount = greenContexts.at(green)->smCount;
    *handle = streams().add(stream);
  });
}
