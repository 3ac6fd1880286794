#include "block_memory.hpp"

#include <sys/mman.h>
#include <unistd.h>
#include <ranges>

#include "sim/race_check.hpp"

namespace gpuctx::sim {
namespace {

/// An allocation with more atomic locations than this holds data and not flags. The others share one entry.
constexpr std::size_t maxFlags = 4096;
constexpr std::uintptr_t otherFlags = 0;

bool contains(const Allocation& allocation, std::uintptr_t address, std::size_t bytes) {
  const std::uintptr_t offset = address - reinterpret_cast<std::uintptr_t>(allocation.base);
  return offset < allocation.bytes && bytes <= allocation.bytes - offset;
}

bool isMapped(std::uintptr_t address) {
  const auto pageBytes = static_cast<std::uintptr_t>(sysconf(_SC_PAGESIZE));
  unsigned char resident = 0;
  return mincore(std::bit_cast<void*>(address - address % pageBytes), 1, &resident) == 0;
}

void mergeRelease(Release& into, const Release& other) {
  for (const auto& [audience, clock] : other) merge(into[audience], clock);
}

}  // namespace

BlockMemory::BlockMemory(KernelRun& run, std::uint64_t blockNumber)
    : run_(run), releaseEntry_(1 + blockNumber % releaseEntriesForBlocks), clock_(run.startClock) {
  Clock start = *clock_;
  start[releasesOf(run.stream.id, 0)] = run.firstRelease;
  released_ = std::make_shared<Release>(Release{{wholeSystem, start}, {run.context.ordinal, start}});
}

std::string BlockMemory::findProblem(const Allocation* nearest, std::uintptr_t address,
                                     std::size_t bytes) const {
  if (!nearest) {
    return fmt::format("{:#x}, which is {}", address,
                       isMapped(address) ? "pageable host memory" : "outside any allocation");
  }
  const char* reason = nullptr;
  if (nearest->freed && run_.serial > nearest->freeSerial) {
    reason = "after it was freed";
  } else if (!contains(*nearest, address, bytes)) {
    reason = "which is outside the allocation";
  } else if (!canAccess(run_.context, *nearest)) {
    reason = nearest->pool ? "without access to its pool; see cudaMemPoolSetAccess"
                           : "without peer access; see cudaDeviceEnablePeerAccess";
  } else if (nearest->kind == MemoryKind::registered && run_.context.gpu().has("no-host-address")) {
    reason = "by the host's address, which this GPU cannot use";
  }
  return reason ? describe(*nearest, address) + ", " + reason : std::string();
}

BlockMemory::Group* BlockMemory::groupFor(const ptx::WarpAccess& access, std::uintptr_t address) {
  for (Group& group : groups_ | std::views::reverse) {
    if (group.clock != clock_) break;
    const Allocation& allocation = *group.allocation;
    if (group.writes == access.writes && group.scope == access.scope &&
        contains(allocation, address, access.bytes))
      return allocation.freed && run_.serial > allocation.freeSerial ? nullptr : &group;
  }
  const auto allocation = findNear(address);
  if (!findProblem(allocation.get(), address, access.bytes).empty()) return nullptr;
  run_.wroteHostMemory |= access.writes && allocation->kind != MemoryKind::device;
  return &groups_.emplace_back(allocation, access.writes, access.scope, clock_, std::make_shared<ByteSet>());
}

ptx::Mask BlockMemory::access(const ptx::WarpAccess& access, const ptx::Lanes& addresses, ptx::Mask lanes,
                              std::string& problem) {
  if (access.releases) fence(access.scope, false, true);
  ptx::Mask illegal = 0;
  Group* group = nullptr;
  // Neighbouring lanes usually access one range, which is recorded at once.
  std::uintptr_t begin = 0;
  std::uintptr_t end = 0;
  for (const unsigned lane : ptx::LanesIn{lanes}) {
    const std::uintptr_t address = addresses[lane];
    const bool inGroup = group && contains(*group->allocation, address, access.bytes);
    if (!inGroup || address < begin || address > end) {
      if (group) group->bytes->add(begin, end);
      if (!inGroup) group = groupFor(access, address);
      begin = end = address;
    }
    end = std::max(end, address + access.bytes);
    if (!group) {
      if (!illegal) {
        problem = fmt::format("{} {} bytes of {}", access.writes ? "writes" : "reads", access.bytes,
                              findProblem(findNear(address).get(), address, access.bytes));
      }
      illegal |= ptx::maskOf(lane);
    } else if (access.scope >= ptx::Scope::gpu) {
      accessFlag(*group->allocation, address, access);
    }
  }
  if (group) group->bytes->add(begin, end);
  if (access.acquires) fence(access.scope, true, false);
  return illegal;
}

void BlockMemory::accessFlag(Allocation& allocation, std::uintptr_t address, const ptx::WarpAccess& access) {
  const bool hostSeesIt = allocation.kind != MemoryKind::device;
  if (access.reads) run_.lastPolled = address;
  if (hostSeesIt && !access.writes) merge(unacquired_[wholeSystem], hostClock());
  auto& releases = allocation.releases;
  const std::uintptr_t key = releases.size() < maxFlags || releases.contains(address) ? address : otherFlags;
  if (!access.writes && !releases.contains(key)) return;
  SharedRelease& stored = releases[key];
  if (access.reads && stored && stored != released_ && alreadyRead_.insert(stored).second)
    mergeRelease(unacquired_, *stored);
  if (!access.writes || stored == released_) return;
  if (hostSeesIt) showToHost(released_->at(wholeSystem));
  // A store replaces the release in the flag, and an atomic update adds to it.
  if (!stored || (!access.reads && key != otherFlags)) {
    stored = released_;
    return;
  }
  SharedRelease& merged = alreadyMerged_[stored];
  if (!merged) {
    Release both = *stored;
    mergeRelease(both, *released_);
    merged = both == *released_ ? released_
             : both == *stored  ? stored
                                : std::make_shared<Release>(std::move(both));
  }
  stored = merged;
}

void BlockMemory::fence(ptx::Scope scope, bool acquires, bool releases) {
  if (scope < ptx::Scope::gpu) return;
  const int gpu = run_.context.ordinal;
  if (acquires && !unacquired_.empty()) {
    Clock clock = *clock_;
    merge(clock, unacquired_[gpu]);
    if (scope == ptx::Scope::system) merge(clock, unacquired_[wholeSystem]);
    if (clock != *clock_) clock_ = std::make_shared<Clock>(std::move(clock));
  }
  if (!releases) return;
  const std::uint64_t number = ++run_.stream.releases;
  checkAll(number);
  Release release = *released_;
  release[gpu] = *clock_;
  release[gpu][releasesOf(run_.stream.id, 0)] = run_.firstRelease;
  release[gpu][releasesOf(run_.stream.id, releaseEntry_)] = number;
  if (scope == ptx::Scope::system) release[wholeSystem] = release[gpu];
  released_ = std::make_shared<Release>(std::move(release));
  alreadyRead_.clear();
  alreadyMerged_.clear();
}

/// Whoever has seen any flag of this kernel is taken to be after all its atomic accesses, and so may reset
/// the flag.
void BlockMemory::check(const Group& group, std::uint64_t release) const {
  const bool isAtomic = group.scope != ptx::Scope::none;
  checkAccess(*group.allocation,
              {run_.stream.id, run_.position, run_.launch->kernel.name, run_.context.ordinal, group.writes,
               group.bytes->bounds(), group.bytes, group.scope, isAtomic ? run_.firstRelease : release,
               isAtomic ? 0 : releaseEntry_},
              *group.clock);
}

void BlockMemory::checkAll(std::uint64_t release) {
  for (const Group& group : groups_) check(group, release);
  groups_.clear();
}

void BlockMemory::checkAtomics() {
  std::erase_if(groups_, [&](const Group& group) {
    if (group.scope != ptx::Scope::none) check(group, 0);
    return group.scope != ptx::Scope::none;
  });
}

void BlockMemory::finish() {
  checkAll(0);
  for (const int audience : {wholeSystem, run_.context.ordinal}) merge(run_.acquired, unacquired_[audience]);
}

}  // namespace gpuctx::sim
