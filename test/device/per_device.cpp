#include <latch>

#include "support/gpus.hpp"

using namespace gpuctx;
using namespace gpuctx::test;

namespace {

/// Cannot be copied or moved. Its destructor logs its label, negated if the wrong device is current.
struct Witness {
  Witness(Device& owner, int number, std::vector<int>& log)
      : device(owner), label(number), ends(log), bornCurrent(isCurrent()) {}
  Witness(const Witness&) = delete;
  ~Witness() { ends.push_back(isCurrent() ? label : -label); }
  bool isCurrent() const {
    return &GpuContext::instance().current() == &device && currentContext() != nullptr;
  }

  Device& device;
  int label;
  std::vector<int>& ends;
  bool bornCurrent;
};

PerDevice<Witness> witnesses(int label, std::vector<int>& ends) {
  return PerDevice<Witness>([label, &ends](Device& device) { return Witness(device, label, ends); });
}

}  // namespace

TEST_CASE("an object is created on first use and later destroyed, both with its device current", "[any]") {
  GpuContext& gpus = allGpus();
  std::vector<int> ends;
  {
    const auto objects = witnesses(1, ends);
    for (Device& device : gpus.devices()) {
      CHECK_FALSE(objects.has(device));
      CHECK(objects[device].bornCurrent);
      CHECK(&objects[device] == &objects[device]);
      CHECK(objects.has(device));
    }
    CHECK(ends.empty());
  }
  CHECK(ends == std::vector(gpus.deviceCount(), 1));
}

TEST_CASE("shutdown destroys objects in reverse order, and they are recreated on their next use", "[any]") {
  Device& device = lastDevice();
  std::vector<int> ends;
  const auto first = witnesses(1, ends);
  const auto second = witnesses(2, ends);
  const PerDevice<Witness> outer([&](Device& owner) { return Witness(owner, first[owner].label + 2, ends); });
  second[device];
  outer[device];
  GpuContext::instance().shutdown();
  CHECK(ends == std::vector{3, 1, 2});
  CHECK_FALSE(outer.has(device));
  CHECK(outer[device].label == 3);
}

TEST_CASE("a failed construction is retried, and a moved PerDevice keeps its objects", "[any]") {
  Device& device = lastDevice();
  int tries = 0;
  PerDevice<int> objects([&](Device&) { return ++tries == 1 ? throw Error("not yet") : tries; });
  CHECK_REJECTED("not yet", objects[device]);
  CHECK(objects[device] == 2);
  PerDevice<int> moved = std::move(objects);
  CHECK(moved[device] == 2);
  moved.clear();
  CHECK(moved[device] == 3);
}

TEST_CASE("shutdown's reverse order holds across devices, and a destructor may still use the context",
          "[any]") {
  GpuContext& gpus = allGpus(2);
  std::vector<int> ends;
  const PerDevice<std::shared_ptr<void>> objects([&](Device& device) {
    return std::shared_ptr<void>(nullptr, [&, id = device.id()](void*) {
      gpus.device(0).stream();
      gpus.synchronize();
      ends.push_back(id);
    });
  });
  for (const int id : {0, 1}) objects[gpus.device(id)];
  gpus.shutdown();
  CHECK(ends == std::vector{1, 0});
  CHECK_FALSE(gpus.device(0).isStarted());
}

TEST_CASE("factories that run concurrently may use each other's devices", "[any]") {
  GpuContext& gpus = allGpus(2);
  const int count = gpus.deviceCount();
  std::latch together(count);
  const PerDevice<int> own([](Device& device) { return device.id(); });
  const PerDevice<int> next([&](Device& device) {
    together.arrive_and_wait();
    return own[gpus.device((device.id() + 1) % count)];
  });
  CHECK(gpus.sum(oneEach(gpus), [&](Device& device, Range) { return next[device]; }) ==
        count * (count - 1) / 2);
}

TEST_CASE("an object outlives the work that is queued on its device", "[any]") {
  Device& device = lastDevice();
  std::atomic<bool> done = false;
  bool doneAtEnd = false;
  PerDevice<std::shared_ptr<void>> objects(
      [&](Device&) { return std::shared_ptr<void>(nullptr, [&](void*) { doneAtEnd = done; }); });
  objects[device];
  device.makeCurrent();
  delay(device.stream());
  queue(device.stream(), [&] { done = true; });
  objects.clear();
  CHECK(doneAtEnd);
}
