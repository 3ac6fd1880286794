#include "run/job.hpp"

#include <fmt/compile.h>
#include <nvtx3/nvToolsExt.h>
#include <array>

#include "device/body_streams.hpp"
#include "device/handle_scope.hpp"
#include "thread/process.hpp"

namespace gpuctx::detail {
namespace {

/// Shows a body in a profiler's timeline.
class NvtxRange {
 public:
  NvtxRange(const Device& device, Range range) {
    // NVTX would initialize itself on first use, but not safely from several threads.
    [[maybe_unused]] static const bool initialized = (nvtxInitialize(nullptr), true);
    std::array<char, 80> name{};
    fmt::format_to(name.data(), FMT_COMPILE("gpuctx GPU {} [{}, {})"), device.id(), range.begin, range.end);
    nvtxRangePushA(name.data());
  }
  NvtxRange(const NvtxRange&) = delete;
  NvtxRange& operator=(const NvtxRange&) = delete;
  ~NvtxRange() { nvtxRangePop(); }
};

}  // namespace

double Job::run(const DeviceScope& scope, std::span<const Part> parts,
                const std::function<void(std::size_t)>& work) {
  // If the caller has a last error of its own, that would hide a body's error or be overwritten by it.
  const bool firstOnCaller = body_.peekAtLastError() == cudaSuccess;
  const auto task = [&](std::size_t i) {
    if (i > 0 || !firstOnCaller) body_.takeLastError();  // what an earlier run left on this worker
    work(i);
  };
  return scope.run(parts, firstOnCaller, error, std::cref(task));
}

cudaError_t Job::callUserCode(const auto& code) const {
  // An error that was there before stays the caller's.
  const cudaError_t before = body_.peekAtLastError();
  const auto leave = [&] {
    thisThread.inBody = false;
    return body_.peekAtLastError() == before ? cudaSuccess : body_.takeLastError();
  };
  thisThread.inBody = true;
  ++thisThread.deviceEpoch;
  try {
    code();
  } catch (...) {
    leave();
    throw;
  }
  return leave();
}

void Job::callBody(Device& device, Range range) const {
  const HandleScope handles(device);
  const NvtxRange profiled(device, range);
  const DeviceGuard guard(device);  // the body may make another device current
  BodyStreams streams(device);
  const cudaError_t status = callUserCode([&] { body_.call(body_.object, device, range); });
  Part{&device, range}.checkWork([&] { check(status); });
  streams.join();
}

void Job::callProgress(const std::function<void()>& callback) const {
  check(callUserCode(callback), "a CUDA call in the progress callback");
}

}  // namespace gpuctx::detail
