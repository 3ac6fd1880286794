#include "device/peer_table.hpp"

#include <algorithm>
#include <cstdlib>
#include <ostream>
#include <utility>

#include "core/errors.hpp"
#include "core/text.hpp"
#include "device/device_state.hpp"
#include "device/peer_test.hpp"

namespace gpuctx {
namespace detail {
namespace {

/// Peer access does not cover the memory of a pool, which has its own access list.
cudaError_t setPoolAccess(const PhysicalGpu& from, PhysicalGpu& to, cudaMemAccessFlags flags) {
  cudaMemAccessDesc access{};
  access.location.type = cudaMemLocationTypeDevice;
  access.location.id = from.ordinal;
  access.flags = flags;
  const cudaError_t status = cudaMemPoolSetAccess(to.memoryPool.handle(), &access, 1);
  clearLastError(status);
  return status;
}

}  // namespace

PeerTable::PeerTable() {
  const char* value = std::getenv("GPUCTX_P2P");
  const std::string word = fmt::to_string(fmt::join(listEntries(value ? value : ""), ","));
  isAllowed_ = !meansOff(word);
  if (isAllowed_ && !std::ranges::contains(std::array{"", "1", "on", "yes", "true"}, word))
    throwInvalid("GPUCTX_P2P is '{}', but takes on, off, 1 or 0", word);
}

PeerLink PeerTable::link(PhysicalGpu& from, PhysicalGpu& to) {
  if (&from == &to) return {PeerState::local};
  if (!isAllowed_) return {PeerState::staged, "GPUCTX_P2P is off"};
  if (!from.defect.empty() || !to.defect.empty())
    return {PeerState::staged, "one of the GPUs cannot be used"};
  const std::lock_guard lock(mutex_);
  if (const auto found = entries_.find({&from, &to});
      found != entries_.end() && from.isLive(found->second.fromId) && to.isLive(found->second.toId)) {
    return found->second.link;
  }
  int canAccess = 0;
  check(cudaDeviceCanAccessPeer(&canAccess, from.ordinal, to.ordinal), "querying a peer link");
  return canAccess ? PeerLink{PeerState::possible} : PeerLink{PeerState::staged, "the hardware has no link"};
}

PeerLink PeerTable::open(Device& from, Device& to) {
  PhysicalGpu& source = DeviceState::of(from).gpu;
  PhysicalGpu& target = DeviceState::of(to).gpu;
  if (PeerLink known = link(source, target); known.state != PeerState::possible) return known;
  const std::lock_guard testLock(testMutex_);
  if (PeerLink known = link(source, target); known.state != PeerState::possible) return known;
  // The entry is allocated first, so that a link is never enabled without one.
  Entries fresh;
  const auto entry = fresh.try_emplace({&source, &target}).first;
  entry->second = enable(from, to);
  const std::lock_guard lock(mutex_);
  entries_.erase(entry->first);
  return entries_.insert(fresh.extract(entry)).position->second.link;
}

PeerTable::Entry PeerTable::enable(Device& from, Device& to) {
  const DeviceGuard guard(from);
  const RelaxedCaptureScope relaxed;
  const CUresult status = driver.ctxEnablePeerAccess(to.cudaContext(), 0);
  const DeviceState& source = DeviceState::of(from);
  const DeviceState& target = DeviceState::of(to);
  Entry entry{{PeerState::inUse}, source.contextId, target.contextId, status == CUDA_SUCCESS};
  try {
    entry.link.reason = status == CUDA_SUCCESS || status == CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED
                            ? findFault(from, to, entry)
                            : "CUDA refused the link: " + describe(static_cast<cudaError_t>(status));
  } catch (...) {
    disable(source.gpu, target.gpu, entry);
    throw;
  }
  if (entry.link.reason.empty()) return entry;
  entry.link.state = PeerState::staged;
  disable(source.gpu, target.gpu, entry);
  return entry;
}

/// Returns why an enabled link cannot be used, or an empty string.
std::string PeerTable::findFault(Device& from, Device& to, Entry& entry) {
  entry.link.corrupts = !carriesPattern(from, to, false);
  if (entry.link.corrupts) return "the link corrupted a test pattern";
  PhysicalGpu& target = DeviceState::of(to).gpu;
  if (!target.memoryPool.isSupported()) return "";
  const cudaError_t status =
      setPoolAccess(DeviceState::of(from).gpu, target, cudaMemAccessFlagsProtReadWrite);
  entry.hasPoolAccess = status == cudaSuccess;
  if (!entry.hasPoolAccess) return "CUDA refused access to the memory pool: " + describe(status);
  entry.link.corrupts = !carriesPattern(from, to, true);
  return entry.link.corrupts ? "the link corrupted a test pattern in the memory pool" : "";
}

void PeerTable::disable(const PhysicalGpu& from, PhysicalGpu& to, Entry& entry) {
  const ContextScope scope(from.context);
  if (std::exchange(entry.hasPoolAccess, false)) setPoolAccess(from, to, cudaMemAccessFlagsProtNone);
  if (std::exchange(entry.isEnabledByGpuctx, false)) driver.ctxDisablePeerAccess(to.context);
}

void PeerTable::close(PhysicalGpu& gpu) {
  const auto isFromGpu = [&](const auto& item) { return item.first.first == &gpu; };
  std::unique_lock lock(mutex_);
  if (std::ranges::none_of(entries_, isFromGpu)) return;
  lock.unlock();
  ignoringErrors([&] { gpu.synchronize(); });  // work on a stream of the user's may be using a link
  lock.lock();
  for (auto& [pair, entry] : entries_) {
    if (pair.first == &gpu && gpu.isLive(entry.fromId) && pair.second->isLive(entry.toId))
      disable(gpu, *pair.second, entry);
  }
  std::erase_if(entries_, isFromGpu);
}

}  // namespace detail

std::ostream& operator<<(std::ostream& out, PeerState state) {
  constexpr std::array names{"local", "possible", "in use", "staged"};
  return out << names.at(static_cast<std::size_t>(state));
}

}  // namespace gpuctx
