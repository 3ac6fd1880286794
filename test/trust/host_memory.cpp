// Fails each allocation that a feature makes, one at a time. It is a separate program because it replaces
// operator new.

#include <gpuctx/linalg.hpp>

#include <dlfcn.h>

#include "support/data.hpp"
#include "trust/features.hpp"

using namespace gpuctx;
using namespace gpuctx::test;

namespace {

/// The allocation that brings it to 0 fails.
std::atomic<long> countdown = 0;
std::atomic<bool> hasFailed = false;

/// The simulator's own allocations, and those that the C++ library makes for it, never fail.
bool isForSimulator(const void* caller) {
  static const auto isInCall = reinterpret_cast<int (*)()>(dlsym(RTLD_DEFAULT, "gpuctxSimIsInCall"));
  static const auto libraryOf = [](const void* code) {
    Dl_info place{};
    dladdr(code, &place);
    return place.dli_fbase;
  };
  return isInCall() != 0 || libraryOf(caller) == libraryOf(reinterpret_cast<void*>(isInCall));
}

bool perDeviceObjects() {
  PerDevice<std::vector<int>> objects([](Device& device) { return std::vector{device.id()}; });
  for (Device& device : GpuContext::instance().devices()) {
    try {
      objects[device];
    } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): it is retried below
    }
    if (objects[device] != std::vector{device.id()}) return false;
  }
  return true;
}

bool manyBuffers() {
  for (int i = 0; i < 70; ++i) DeviceBuffer<int>(GpuContext::instance().device(0), 1).data();
  return true;
}

bool unsortedColumns() {
  SparseMatrix<double> row(1, 3, std::vector{0, 3}, std::vector{2, 0, 2}, std::vector{1.0, 2.0, 3.0});
  std::vector<double> y(1);
  row.multiply(1, std::vector(3, 1.0), 0, y);
  return y[0] == 6;
}

/// Fails every `stride`-th allocation. With `cold`, there is a shutdown before each use.
void sweep(const Feature& feature, bool cold, long stride) {
  GpuContext& gpus = allGpus();
  REQUIRE(feature.isRight());
  long failures = 0;
  for (long number = 1; true; number += stride) {
    if (cold) gpus.shutdown();
    hasFailed = false;
    countdown = number;
    bool isRight = false;
    try {
      isRight = feature.isRight();
    } catch (const std::bad_alloc&) {
      isRight = hasFailed;
    } catch (const Error& error) {  // the C interface's failure, thrown by its feature
      isRight = hasFailed && error.what() == std::string_view(std::bad_alloc().what());
    }
    const long left = countdown.exchange(0);
    CAPTURE(feature.name, number, cold);
    REQUIRE(isRight);
    if (left > 0) break;
    ++failures;
    REQUIRE(feature.isRight());
  }
  gpus.shutdown();
  CAPTURE(feature.name, cold);
  CHECK(failures > 0);
  CHECK(liveObjects() == 0);
}

}  // namespace

void* operator new(std::size_t bytes) {
  if (countdown > 0 && !isForSimulator(__builtin_return_address(0)) && countdown.fetch_sub(1) == 1) {
    hasFailed = true;
    throw std::bad_alloc();
  }
  return std::malloc(std::max<std::size_t>(1, bytes));
}
[[gnu::noinline]] void operator delete(void* memory) noexcept { std::free(memory); }
[[gnu::noinline]] void operator delete(void* memory, std::size_t /*bytes*/) noexcept { std::free(memory); }

TEST_CASE(
    "whichever allocation fails, a feature throws bad_alloc or is right, leaks nothing, and works again") {
  std::vector<Feature> all = features();
  all.insert(all.end(),
             {{"objects", perDeviceObjects}, {"buffers", manyBuffers}, {"columns", unsortedColumns}});
  for (const Feature& feature : all) {
    sweep(feature, false, 1);
    sweep(feature, true, 7);
  }
}
