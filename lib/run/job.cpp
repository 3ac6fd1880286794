#include "run/job.hpp"

#include <fmt/compile.h>
#include <nvtx3/nvToolsExt.h>
#include <array>

#include "cuda/status.hpp"
#include "device/body_streams.hpp"
#include "device/handle_scope.hpp"
#include "thread/process.hpp"

namespace gpuctx::detail {
namespace {

/// Shows a body in a profiler's timeline.
class Mark {
 public:
  Mark(const Device& device, Range range) {
    // NVTX would start itself on first use, but not safely from several threads.
    [[maybe_unused]] static const bool started = (nvtxInitialize(nullptr), true);
    std::array<char, 80> name{};
    fmt::format_to(name.data(), FMT_COMPILE("gpuctx GPU {} [{}, {})"), device.id(), range.begin, range.end);
    nvtxRangePushA(name.data());
  }
  Mark(const Mark&) = delete;
  Mark& operator=(const Mark&) = delete;
  ~Mark() { nvtxRangePop(); }
};

/// Runs the user's code, and returns the last error that it left. See Note [Whose last error].
cudaError_t asBody(const BodyRef& body, const auto& code) {
  // An error that was there before stays the caller's.
  const cudaError_t before = body.peekAtLastError();
  const auto leave = [&] {
    thisThread.inBody = false;
    return body.peekAtLastError() == before ? cudaSuccess : body.takeLastError();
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

}  // namespace

std::vector<Part> partsOn(std::span<Device* const> devices, Range range) {
  std::vector<Part> parts;
  for (Device* device : devices) parts.push_back({device, range});
  return parts;
}

void Job::call(Device& device, Range range) const {
  const HandleScope handles(device);
  const Mark mark(device, range);
  const DeviceGuard guard(device);  // the body may make another device current
  BodyStreams streams(device);
  checkWork(asBody(body_, [&] { body_.call(body_.object, device, range); }), device, range);
  streams.join();
}

void Job::callBack(const std::function<void()>& callback) const {
  check(asBody(body_, callback), "a CUDA call in the progress callback");
}

void Job::fail() noexcept {
  if (failed_.exchange(true)) return;
  failure_ = std::current_exception();
  if (onFailure) onFailure();
}

void Job::rethrow() const {
  if (failure_) std::rethrow_exception(failure_);
}

void checkWork(cudaError_t status, const Device& device, Range range) {
  if (status == cudaSuccess) return;
  clearLastError(status);
  throw failure(status, device.id(),
                fmt::format("GPU {}: the work on items [{}, {})", device.id(), range.begin, range.end));
}

}  // namespace gpuctx::detail
