#include "run/job.hpp"

#include <fmt/compile.h>
#include <nvtx3/nvToolsExt.h>
#include <array>

#include "device/device_state.hpp"
#include "device/process.hpp"
#include "device/status.hpp"

namespace gpuctx::detail {
namespace {

/// Shows a body in a profiler's timeline.
class Mark {
 public:
  Mark(const Device& device, Range range) {
    std::array<char, 80> name{};
    fmt::format_to(name.data(), FMT_COMPILE("gpuctx GPU {} [{}, {})"), device.id(), range.begin, range.end);
    nvtxRangePushA(name.data());
  }
  Mark(const Mark&) = delete;
  Mark& operator=(const Mark&) = delete;
  ~Mark() { nvtxRangePop(); }
};

}  // namespace

InBody::InBody() { thisThread.inBody = true; }
InBody::~InBody() { thisThread.inBody = false; }

void Job::call(Device& device, Range range) const {
  DeviceState::of(device).restoreDefaults();
  const Mark mark(device, range);
  // See Note [Whose last error]. One that was there before stays the caller's.
  const cudaError_t before = body_.peekAtLastError();
  const auto takeNew = [&] {
    return body_.peekAtLastError() == before ? cudaSuccess : body_.takeLastError();
  };
  try {
    const InBody inBody;
    const DeviceGuard guard(device);  // the body may make another device current
    body_.call(body_.object, device, range);
  } catch (...) {
    takeNew();
    throw;
  }
  checkWork(takeNew(), device, range);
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
  forget(status);
  throw failure(status, device.id(),
                fmt::format("GPU {}: the work on items [{}, {})", device.id(), range.begin, range.end));
}

}  // namespace gpuctx::detail
