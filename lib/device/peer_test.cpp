#include "device/peer_test.hpp"

#include "cuda/side_stream.hpp"
#include "device/device_state.hpp"

namespace gpuctx::detail {
namespace {

/// Allocates on the GPU of `own`. The deleter waits for both streams, since after a failure a copy may still
/// be queued.
auto allocate(Device& device, StreamRef own, StreamRef other, std::size_t bytes, bool pooled) {
  MemoryPool& pool = DeviceState::of(device).gpu.memoryPool;
  const auto free = [&pool, own, other, pooled](void* memory) {
    for (const StreamRef stream : {own, other}) ignoringErrors([&] { stream.synchronize(); });
    const ContextScope scope(own.context);
    ignoringErrors([&] {
      pool.free(memory, pooled ? own.handle : nullptr);
      own.synchronize();  // only then does the pool release it
    });
  };
  const DeviceGuard guard(device);
  void* memory = pool.allocate(bytes, pooled ? own.handle : nullptr);
  if (!memory) check(cudaErrorMemoryAllocation, "testing a peer link");
  std::unique_ptr<void, decltype(free)> owner(memory, free);
  own.synchronize();
  return owner;
}

}  // namespace

bool carriesPattern(Device& from, Device& to, bool pooled) {
  constexpr std::size_t words = 1 << 18;
  constexpr std::size_t bytes = words * sizeof(std::uint32_t);
  std::vector<std::uint32_t> sent(words);
  std::vector<std::uint32_t> received(words);
  // No other thread uses these, and they are not ordered with a stream that may be in a capture.
  const SideStream fromStream(from);
  const SideStream toStream(to);
  const auto local = allocate(from, fromStream, toStream, bytes, pooled);
  const auto remote = allocate(to, toStream, fromStream, bytes, pooled);
  const auto copy = [&](Device& device, void* target, const void* source) {
    const DeviceGuard guard(device);
    const StreamRef& stream = &device == &from ? fromStream : toStream;
    check(cudaMemcpyAsync(target, source, bytes, cudaMemcpyDefault, stream.handle), "testing a peer link");
    stream.synchronize();
  };
  std::uint32_t next = 0;
  for (const bool writing : {true, false}) {
    for (std::uint32_t& word : sent) word = next += 0x9e3779b9;
    void* source = writing ? local.get() : remote.get();
    void* target = writing ? remote.get() : local.get();
    copy(writing ? from : to, source, sent.data());
    copy(from, target, source);
    copy(writing ? to : from, received.data(), target);
    if (received != sent) return false;
  }
  return true;
}

}  // namespace gpuctx::detail
