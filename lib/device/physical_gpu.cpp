#include "device/physical_gpu.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "core/errors.hpp"
#include "device/device_state.hpp"
#include "thread/process.hpp"

namespace gpuctx::detail {
namespace {

std::string uuidText(const cudaUUID_t& uuid) {
  const std::span bytes(reinterpret_cast<const unsigned char*>(uuid.bytes), sizeof uuid.bytes);
  const auto part = [&](std::size_t first, std::size_t count) {
    return fmt::format("{:02x}", fmt::join(bytes.subspan(first, count), ""));
  };
  return fmt::format("GPU-{}-{}-{}-{}-{}", part(0, 4), part(4, 2), part(6, 2), part(8, 2), part(10, 6));
}

}  // namespace

PhysicalGpu::PhysicalGpu(Node& owner, int cudaOrdinal, int firstId, std::span<const int> slices)
    : node(owner), ordinal(cudaOrdinal) {
  readProperties();
  // A GPU that cannot be used still takes its ids, so that the others keep theirs.
  std::vector<SmGroups> parts(std::max<std::size_t>(1, slices.size()));
  if (!slices.empty() && defect.empty()) parts = cutSlices(*this, slices);
  for (SmGroups& part : parts) {
    states_.push_back(std::make_unique<DeviceState>(firstId++, *this, std::move(part)));
    devices.push_back(&states_.back()->device);
  }
}

PhysicalGpu::~PhysicalGpu() = default;

void PhysicalGpu::readProperties() {
  // CUDA 13 has clocks and the compute mode only as attributes.
  const auto attribute = [&](cudaDeviceAttr which) {
    int value = 0;
    check(cudaDeviceGetAttribute(&value, which, ordinal), "reading its attributes");
    return value;
  };
  try {
    check(driver.deviceGet(&handle, ordinal), "finding it in the driver");
    check(cudaGetDeviceProperties(&properties, ordinal), "reading its properties");
    uuid = uuidText(properties.uuid);
    ratings = {{properties.major, properties.minor},
               properties.multiProcessorCount,
               attribute(cudaDevAttrClockRate),
               attribute(cudaDevAttrMemoryClockRate),
               properties.memoryBusWidth,
               attribute(cudaDevAttrSingleToDoublePrecisionPerfRatio)};
    const int mode = attribute(cudaDevAttrComputeMode);
    exclusive = mode != cudaComputeModeDefault;
    sharedByMps = exclusive && attribute(cudaDevAttrMpsEnabled) != 0;
    if (mode == cudaComputeModeProhibited) defect = "its compute mode is prohibited";
  } catch (const Error& error) {
    defect = error.what();
  }
}

ContextId PhysicalGpu::start(int device) {
  if (!defect.empty()) throwNoDevice(fmt::format("GPU {} cannot be used: {}", device, defect), device);
  const std::lock_guard lock(mutex_);
  if (isLive(retainedId_)) return retainedId_;
  CUcontext primary = nullptr;
  CUresult status = driver.devicePrimaryCtxRetain(&primary, handle);
  if (status == CUDA_SUCCESS) status = driver.ctxGetId(primary, &retainedId_);
  if (status != CUDA_SUCCESS) {
    throw cudaFailure(static_cast<cudaError_t>(status), device,
                      fmt::format("GPU {}: starting it{}", device, exclusive ? " in exclusive mode" : ""));
  }
  context = primary;
  return retainedId_;
}

bool PhysicalGpu::isRunning() const {
  if (context) return contextId() != 0;
  unsigned flags = 0;
  int active = 0;
  return defect.empty() && retryOnce(driver.devicePrimaryCtxGetState, handle, &flags, &active) && active != 0;
}

Device& PhysicalGpu::deviceForThisThread() const {
  if (thisThread.device && std::ranges::contains(devices, thisThread.device)) return *thisThread.device;
  const auto started = std::ranges::find_if(devices, &Device::isStarted);
  return started == devices.end() ? *devices.front() : **started;
}

void PhysicalGpu::synchronize() {
  if (!isRunning()) return;
  const int device = devices.front()->id();
  if (!context) start(device);  // only the user has used it so far
  const ContextScope scope(context);
  const std::shared_lock lock(captureMutex);
  const cudaError_t status = cudaDeviceSynchronize();
  clearLastError(status);
  if (status != cudaSuccess)
    throw cudaFailure(status, device, fmt::format("GPU {}: waiting for its work", device));
}

void PhysicalGpu::synchronizeNonBlockingMainStreams() const {
  if (!devices.front()->isSlice()) return;
  const bool isInOwnBody = thisThread.inBody && thisThread.device->ordinal() == ordinal;
  for (Device* slice : devices) {
    if ((isInOwnBody && slice != thisThread.device) || !DeviceState::of(*slice).isReady()) continue;
    const StreamRef main = StreamRef::mainOf(*slice);
    if (!thisThread.inScope || !main.isCapturing()) main.synchronize();
  }
}

}  // namespace gpuctx::detail
