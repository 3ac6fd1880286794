#include "device/peer_table.hpp"

#include <algorithm>
#include <cstdlib>
#include <map>
#include <ostream>
#include <utility>

#include "core/errors.hpp"
#include "core/text.hpp"
#include "cuda/side_stream.hpp"
#include "cuda/status.hpp"
#include "cuda/stream_ref.hpp"
#include "device/device_state.hpp"
#include "thread/process.hpp"

namespace gpuctx {
namespace detail {
namespace {

/// A link that has been tried. It holds for one life of each context.
struct Tried {
  PeerLink link;
  ContextId from;
  ContextId to;
  bool turnedOnHere;
  bool poolIsOpen = false;
};

struct Links {
  /// Held while a link is tested, which waits for both GPUs. Those that only ask take the other.
  std::mutex testing;
  std::mutex mutex;
  std::map<std::pair<PhysicalGpu*, PhysicalGpu*>, Tried> tried;
};

Links& links() {
  static auto& instance = *new Links;
  return instance;
}

/// With the lock held.
PeerLink stateOf(PhysicalGpu& from, PhysicalGpu& to) {
  if (&from == &to) return {PeerState::local};
  if (!from.allowsPeers) return {PeerState::staged, "GPUCTX_P2P is off"};
  if (!from.defect.empty() || !to.defect.empty())
    return {PeerState::staged, "one of the GPUs cannot be used"};
  if (const auto found = links().tried.find({&from, &to});
      found != links().tried.end() && from.isLive(found->second.from) && to.isLive(found->second.to)) {
    return found->second.link;
  }
  int can = 0;
  check(cudaDeviceCanAccessPeer(&can, from.ordinal, to.ordinal), "asking about a peer link");
  return can ? PeerLink{PeerState::possible} : PeerLink{PeerState::staged, "the hardware has no link"};
}

/// A block for the test pattern, on the GPU of `own`. Its end waits for both streams, since after a failure a
/// copy may still be queued.
auto allocate(Device& device, Queue own, Queue other, std::size_t bytes, bool pooled) {
  PhysicalGpu& gpu = DeviceState::of(device).gpu;
  const auto free = [&gpu, own, other, pooled](void* ending) {
    for (const Queue queue : {own, other}) ignoringErrors([&] { waitFor(queue); });
    const ContextScope scope(gpu.context);
    ignoringErrors([&] {
      gpu.free(ending, pooled ? own.stream : nullptr);
      waitFor(own);  // only then does the pool give it back
    });
  };
  const DeviceGuard guard(device);
  void* memory = gpu.allocate(bytes, pooled ? own.stream : nullptr);
  if (!memory) check(cudaErrorMemoryAllocation, "testing a peer link");
  std::unique_ptr<void, decltype(free)> owner(memory, free);
  waitFor(own);
  return owner;
}

/// Some chipsets report a link and then deliver other bytes, so `from` writes and reads a pattern over it.
bool carriesPattern(Device& from, Device& to, bool pooled) {
  constexpr std::size_t words = 1 << 18;
  constexpr std::size_t bytes = words * sizeof(std::uint32_t);
  std::vector<std::uint32_t> sent(words);
  std::vector<std::uint32_t> received(words);
  // No other thread uses these, and they are not ordered with a stream that may be captured.
  const SideStream fromStream(from);
  const SideStream toStream(to);
  const auto here = allocate(from, fromStream.queue(), toStream.queue(), bytes, pooled);
  const auto there = allocate(to, toStream.queue(), fromStream.queue(), bytes, pooled);
  const auto copy = [&](Device& device, void* target, const void* origin) {
    const DeviceGuard guard(device);
    const Queue queue = (&device == &from ? fromStream : toStream).queue();
    check(cudaMemcpyAsync(target, origin, bytes, cudaMemcpyDefault, queue.stream), "testing a peer link");
    waitFor(queue);
  };
  std::uint32_t next = 0;
  for (const bool writing : {true, false}) {
    for (std::uint32_t& word : sent) word = next += 0x9e3779b9;
    void* origin = writing ? here.get() : there.get();
    void* target = writing ? there.get() : here.get();
    copy(writing ? from : to, origin, sent.data());
    copy(from, target, origin);
    copy(writing ? to : from, received.data(), target);
    if (received != sent) return false;
  }
  return true;
}

/// A link does not cover the memory of a pool, which has its own list of who may use it.
cudaError_t setPoolAccess(const PhysicalGpu& from, PhysicalGpu& to, cudaMemAccessFlags flags) {
  cudaMemAccessDesc access{};
  access.location.type = cudaMemLocationTypeDevice;
  access.location.id = from.ordinal;
  access.flags = flags;
  const cudaError_t status = cudaMemPoolSetAccess(to.pool(), &access, 1);
  clearLastError(status);
  return status;
}

/// Undoes what gpuctx did to open a link.
void turnOff(const PhysicalGpu& from, PhysicalGpu& to, Tried& tried) {
  const ContextScope scope(from.context);
  if (std::exchange(tried.poolIsOpen, false)) setPoolAccess(from, to, cudaMemAccessFlagsProtNone);
  if (std::exchange(tried.turnedOnHere, false)) driver.ctxDisablePeerAccess(to.context);
}

/// Why a link that is turned on cannot be used; empty if it can.
std::string findFault(Device& from, Device& to, Tried& tried) {
  tried.link.corrupts = !carriesPattern(from, to, false);
  if (tried.link.corrupts) return "the link corrupted a test pattern";
  if (!DeviceState::of(to).gpu.hasPools()) return "";
  const cudaError_t status =
      setPoolAccess(DeviceState::of(from).gpu, DeviceState::of(to).gpu, cudaMemAccessFlagsProtReadWrite);
  tried.poolIsOpen = status == cudaSuccess;
  if (!tried.poolIsOpen) return "CUDA refused access to the memory pool: " + describe(status);
  tried.link.corrupts = !carriesPattern(from, to, true);
  return tried.link.corrupts ? "the link corrupted a test pattern in the memory pool" : "";
}

Tried tryLink(Device& from, Device& to) {
  const DeviceGuard guard(from);
  const OutsideCapture outside;
  const CUresult status = driver.ctxEnablePeerAccess(to.cudaContext(), 0);
  const DeviceState& source = DeviceState::of(from);
  const DeviceState& target = DeviceState::of(to);
  Tried tried{{PeerState::inUse}, source.contextId, target.contextId, status == CUDA_SUCCESS};
  try {
    tried.link.reason = status == CUDA_SUCCESS || status == CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED
                            ? findFault(from, to, tried)
                            : "CUDA refused the link: " + describe(static_cast<cudaError_t>(status));
  } catch (...) {
    turnOff(source.gpu, target.gpu, tried);
    throw;
  }
  if (tried.link.reason.empty()) return tried;
  tried.link.state = PeerState::staged;
  turnOff(source.gpu, target.gpu, tried);
  return tried;
}

bool hasLinks(const PhysicalGpu& gpu) {
  const std::lock_guard lock(links().mutex);
  return std::ranges::any_of(links().tried, [&](const auto& entry) { return entry.first.first == &gpu; });
}

}  // namespace

bool peersAllowed() {
  const char* value = std::getenv("GPUCTX_P2P");
  const std::string word = fmt::to_string(fmt::join(listEntries(value ? value : ""), ","));
  if (meansOff(word)) return false;
  if (std::ranges::contains(std::array{"", "1", "on", "yes", "true"}, word)) return true;
  throwInvalid("GPUCTX_P2P is '{}', but takes on, off, 1 or 0", word);
}

void closePeers(PhysicalGpu& gpu) {
  // Work on a stream of the user's may be using a link.
  if (hasLinks(gpu)) ignoringErrors([&] { gpu.synchronize(); });
  const std::lock_guard lock(links().mutex);
  std::erase_if(links().tried, [&](const auto& entry) {
    auto [pair, tried] = entry;
    if (pair.first != &gpu) return false;
    if (gpu.isLive(tried.from) && pair.second->isLive(tried.to)) turnOff(gpu, *pair.second, tried);
    return true;
  });
}

}  // namespace detail

PeerLink Device::peer(const Device& other) const {
  detail::requireNotForked();
  const std::lock_guard lock(detail::links().mutex);
  return detail::stateOf(state_.gpu, other.state_.gpu);
}

PeerLink Device::openPeer(Device& other) {
  if (PeerLink link = peer(other); link.state != PeerState::possible) return link;
  const std::lock_guard alone(detail::links().testing);
  if (PeerLink link = peer(other); link.state != PeerState::possible) return link;
  // The entry is allocated first, so that a link is never on without one.
  decltype(detail::Links::tried) fresh;
  const auto entry = fresh.try_emplace({&state_.gpu, &other.state_.gpu}).first;
  entry->second = detail::tryLink(*this, other);
  const std::lock_guard lock(detail::links().mutex);
  detail::links().tried.erase(entry->first);
  return detail::links().tried.insert(fresh.extract(entry)).position->second.link;
}

std::ostream& operator<<(std::ostream& out, PeerState state) {
  constexpr std::array names{"local", "possible", "in use", "staged"};
  return out << names.at(static_cast<std::size_t>(state));
}

}  // namespace gpuctx
