// One GPU as several: what a program without gpuctx sees.

#include <set>

#include "support/data.hpp"

using namespace gpuctx;
using namespace gpuctx::test;

namespace {

int needContexts() {
  if (!onContexts()) SKIP("needs gpuctx simulate --real");
  return needGpus(2);
}

int ownerOf(const void* pointer) {
  cudaPointerAttributes attributes{};
  check(cudaPointerGetAttributes(&attributes, pointer));
  return attributes.device;
}

}  // namespace

TEST_CASE("each GPU has a context, an identity, memory and a default stream of its own", "[contexts]") {
  const int count = needContexts();
  std::set<CUcontext> contexts;
  std::set<std::string> identities;
  for (int ordinal = 0; ordinal < count; ++ordinal) {
    check(cudaSetDevice(ordinal));
    int current = -1;
    check(cudaGetDevice(&current));
    CHECK(current == ordinal);
    contexts.insert(currentContext());
    std::array<char, 32> bus{};
    check(cudaDeviceGetPCIBusId(bus.data(), bus.size(), ordinal));
    identities.insert({bus.data(), std::string(GpuContext::instance().device(ordinal).uuid())});
    void* pooled = nullptr;
    check(cudaMallocAsync(&pooled, 8, nullptr));
    CHECK(ownerOf(pooled) == ordinal);
    CHECK(ownerOf(Array<int>(1).data()) == ordinal);
    check(cudaFreeAsync(pooled, nullptr));
  }
  CHECK(std::ssize(contexts) == count);
  CHECK(std::ssize(identities) == 2 * Index{count});
  CHECK(cudaSetDevice(count) == cudaErrorInvalidDevice);
  CHECK(cudaGetLastError() == cudaErrorInvalidDevice);

  std::atomic<bool> open = false;
  queue(cudaStreamLegacy, [&] { open.wait(false); });
  check(cudaSetDevice(0));
  CHECK(cudaStreamSynchronize(cudaStreamLegacy) == cudaSuccess);
  open = true;
  open.notify_all();
  GpuContext::instance().synchronize();
}

TEST_CASE("the GPUs divide the free memory, and one's allocations take none of another's", "[contexts]") {
  needContexts();
  Device& first = allGpus().device(0);
  Device& last = lastDevice();
  first.memory();
  trimPool(first);
  trimPool(last);
  const MemoryInfo before = last.memory();
  CHECK(before.totalBytes == last.properties().totalGlobalMem);
  const Array<char> plain = (first.makeCurrent(), Array<char>(1024 * mebi));
  const DeviceBuffer<char> pooled(first, 1024 * mebi);
  CHECK(last.memory().freeBytes + 64 * mebi > before.freeBytes);
  CHECK(first.memory().freeBytes + 2000 * mebi < before.freeBytes);
}

TEST_CASE("peer links are recorded, and peer copies arrive", "[contexts]") {
  needContexts();
  allGpus().shutdown();
  check(cudaSetDevice(1));
  const Array<int> to(2);
  check(cudaDeviceEnablePeerAccess(0, 0));
  CHECK(cudaDeviceEnablePeerAccess(0, 0) == cudaErrorPeerAccessAlreadyEnabled);
  check(cudaDeviceDisablePeerAccess(0));
  check(cudaSetDevice(0));
  CHECK(cudaDeviceDisablePeerAccess(1) == cudaErrorPeerAccessNotEnabled);
  const Array from(std::vector{1, 2});
  check(cudaMemcpyPeer(to.data(), 1, from.data(), 0, from.bytes()));
  CHECK(to.read() == std::vector{1, 2});
}
