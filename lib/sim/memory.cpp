#include "memory.hpp"

#include <sys/mman.h>
#include <unistd.h>
#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <list>
#include <utility>

#include "counters.hpp"

namespace gpuctx::sim {
namespace {

constexpr std::size_t alignment = 256;
constexpr std::size_t largeBytes = std::size_t{1} << 20;
constexpr std::size_t tileBytes = std::size_t{8} << 20;
/// Unused addresses on both sides of an allocation, so that a kernel that runs off it does not reach another.
constexpr std::size_t smallGuardBytes = std::size_t{32} << 10;
constexpr std::size_t largeGuardBytes = std::size_t{2} << 20;
/// Freed addresses are not reused at once, so that a use after free can be reported.
constexpr std::size_t quarantineLength = 512;
/// Each tile is a mapping, and Linux allows a process about 65,000.
constexpr std::size_t maxQuarantinedBytes = 16'000 * tileBytes;

struct Heap {
  std::map<std::uintptr_t, std::shared_ptr<Allocation>> byAddress;
  std::list<std::shared_ptr<Allocation>> quarantine;
  std::size_t quarantinedBytes = 0;
};

Heap& heap() {
  static auto& instance = *new Heap;
  return instance;
}

std::uintptr_t addressOf(const void* pointer) { return reinterpret_cast<std::uintptr_t>(pointer); }

/// Private views of one poisoned file, so that even 80 GB cost only the pages that get written.
void* mapPoisoned(std::size_t bytes) {
  static const int tile = [] {
    const int file = memfd_create("gpuctx-poison", MFD_CLOEXEC);
    const std::vector<char> poison(tileBytes, '\xff');
    require(file >= 0 && std::cmp_equal(write(file, poison.data(), tileBytes), tileBytes),
            cudaErrorMemoryAllocation);
    return file;
  }();
  void* mapping = mmap(nullptr, bytes + 2 * largeGuardBytes, PROT_NONE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  require(mapping != MAP_FAILED, cudaErrorMemoryAllocation);
  void* base = static_cast<char*>(mapping) + largeGuardBytes;
  for (std::size_t offset = 0; offset < bytes; offset += tileBytes) {
    if (mmap(static_cast<char*>(base) + offset, std::min(tileBytes, bytes - offset), PROT_READ | PROT_WRITE,
             MAP_PRIVATE | MAP_FIXED | MAP_NORESERVE, tile, 0) == MAP_FAILED) {
      munmap(mapping, bytes + 2 * largeGuardBytes);
      throw Failure{cudaErrorMemoryAllocation};
    }
  }
  return base;
}

void* allocatePoisoned(std::size_t bytes) {
  if (bytes >= largeBytes) return mapPoisoned(bytes);
  void* base = std::aligned_alloc(alignment, (bytes / alignment + 1) * alignment + 2 * smallGuardBytes);
  require(base, cudaErrorMemoryAllocation);
  return std::memset(static_cast<char*>(base) + smallGuardBytes, 0xff, bytes);
}

/// The allocation that contains an address, even if it was freed.
std::shared_ptr<Allocation> allocationAt(std::uintptr_t address) {
  auto next = heap().byAddress.upper_bound(address);
  if (next == heap().byAddress.begin()) return nullptr;
  const auto& [base, allocation] = *--next;
  return address - base < allocation->bytes ? allocation : nullptr;
}

}  // namespace

Allocation::Allocation(Context& owner, MemoryKind where, std::size_t size, void* registered)
    : ContextObject(owner),
      kind(where),
      bytes(size),
      base(registered ? registered : allocatePoisoned(size)) {}

Allocation::~Allocation() {
  if (kind == MemoryKind::registered) return;
  if (bytes >= largeBytes) {
    munmap(static_cast<char*>(base) - largeGuardBytes, bytes + 2 * largeGuardBytes);
  } else {
    std::free(static_cast<char*>(base) - smallGuardBytes);
  }
}

void Allocation::poison() const {
  if (bytes >= largeBytes) {
    madvise(base, bytes, MADV_DONTNEED);
  } else {
    std::memset(base, 0xff, bytes);
  }
}

std::shared_ptr<Allocation> allocate(Context& context, MemoryKind kind, std::size_t bytes,
                                     const std::shared_ptr<Pool>& pool) {
  require(kind != MemoryKind::device || bytes <= context.gpu().totalBytes(), cudaErrorMemoryAllocation);
  auto allocation = std::make_shared<Allocation>(context, kind, bytes, nullptr);
  if (pool) {
    allocation->offsetInPool = pool->allocate(bytes);
  } else if (kind == MemoryKind::device) {
    context.reserveMemory(bytes);
  }
  allocation->pool = pool;
  return heap().byAddress[addressOf(allocation->base)] = allocation;
}

void registerHost(Context& context, void* base, std::size_t bytes) {
  require(base && bytes > 0);
  const auto next = heap().byAddress.lower_bound(addressOf(base));
  require(!allocationAt(addressOf(base)) &&
              (next == heap().byAddress.end() || next->first - addressOf(base) >= bytes),
          cudaErrorHostMemoryAlreadyRegistered);
  heap().byAddress[addressOf(base)] =
      std::make_shared<Allocation>(context, MemoryKind::registered, bytes, base);
}

std::shared_ptr<Allocation> find(const void* address) {
  auto allocation = allocationAt(addressOf(address));
  return allocation && !allocation->freed ? allocation : nullptr;
}

std::shared_ptr<Allocation> findNear(std::uintptr_t address) {
  const auto isNear = [&](const Allocation& allocation) {
    const std::size_t guard = allocation.kind == MemoryKind::registered ? 0
                              : allocation.bytes >= largeBytes          ? largeGuardBytes
                                                                        : smallGuardBytes;
    return address + guard - addressOf(allocation.base) < allocation.bytes + 2 * guard;
  };
  const auto& all = heap().byAddress;
  const auto next = all.upper_bound(address);
  if (next != all.begin() && isNear(*std::prev(next)->second)) return std::prev(next)->second;
  return next != all.end() && isNear(*next->second) ? next->second : nullptr;
}

std::shared_ptr<Allocation> findToFree(const void* base, bool onHost) {
  auto allocation = copyAccess({base, 1}, true).allocation;
  if (!allocation || allocation->base != base || allocation->onHost() != onHost) {
    reportAndFail(fmt::format("{} is not the start of {} memory", base, onHost ? "pinned" : "device"));
  }
  return allocation;
}

void release(const std::shared_ptr<Allocation>& allocation) {
  allocation->freed = true;
  if (allocation->pool) {
    allocation->pool->free(allocation->offsetInPool);
  } else if (allocation->kind == MemoryKind::device) {
    allocation->context->usedBytes -= allocation->bytes;
  }
  if (allocation->kind == MemoryKind::registered) {
    heap().byAddress.erase(addressOf(allocation->base));
    return;
  }
  auto& quarantine = heap().quarantine;
  quarantine.push_back(allocation);
  heap().quarantinedBytes += allocation->bytes;
  // One that queued work refers to stays, because a kernel that was queued before its free must still find
  // it.
  for (auto oldest = quarantine.begin();
       oldest != quarantine.end() &&
       (quarantine.size() > quarantineLength || heap().quarantinedBytes > maxQuarantinedBytes);) {
    if (oldest->use_count() > 2) {
      ++oldest;
      continue;
    }
    heap().quarantinedBytes -= (*oldest)->bytes;
    heap().byAddress.erase(addressOf((*oldest)->base));
    oldest = quarantine.erase(oldest);
  }
  // Release the pages of allocations that no queued work uses: only the map and the quarantine own those.
  for (const auto& held : quarantine) {
    if (held->bytes >= largeBytes && held.use_count() == 2 && !std::exchange(held->pagesReleased, true)) {
      held->poison();
    }
  }
}

void freeAllIn(const Context& context) {
  for (const auto& [base, allocation] : std::map(heap().byAddress)) {
    if (allocation->context == &context && !allocation->freed && !allocation->pool) release(allocation);
  }
}

std::size_t allocationsOn(int ordinal) {
  return std::ranges::count_if(heap().byAddress, [&](const auto& entry) {
    return !entry.second->freed && entry.second->context->ordinal == ordinal;
  });
}

std::string describe(const Allocation& allocation, std::uintptr_t address) {
  const std::string owner = allocation.onHost() ? "pinned"
                            : allocation.kind == MemoryKind::managed
                                ? "managed"
                                : fmt::format("GPU {}'s", allocation.context->ordinal);
  return fmt::format("{} memory at {:#x} (byte {} of {})", owner, address,
                     static_cast<std::intptr_t>(address - addressOf(allocation.base)), allocation.bytes);
}

Access copyAccess(Region region, bool writes) {
  if (region.empty()) return {nullptr, region, writes};
  if (region.begin == 0) reportAndFail("a pointer is null");
  const auto allocation = allocationAt(region.begin);
  if (allocation && allocation->freed) {
    reportAndFail(fmt::format("memory of GPU {} at {:#x} is used after it was freed",
                              allocation->context->ordinal, region.begin));
  }
  if (allocation && region.extent() > allocation->bytes - (region.begin - addressOf(allocation->base))) {
    reportAndFail(fmt::format("{} bytes at offset {} run past the end of an allocation of {}",
                              region.extent(), region.begin - addressOf(allocation->base),
                              allocation->bytes));
  }
  return {allocation, region, writes};
}

bool canAccess(const Context& context, const Allocation& allocation) {
  if (allocation.kind != MemoryKind::device || allocation.context->ordinal == context.ordinal) return true;
  return allocation.pool ? allocation.pool->peers.contains(context.ordinal)
                         : context.peers.contains(allocation.context);
}

Access deviceAccess(const Context& context, Region region, bool writes) {
  Access access = copyAccess(region, writes);
  if (region.empty()) return access;
  if (!access.allocation) {
    reportAndFail(
        fmt::format("GPU {} is given pageable host memory at {:#x}", context.ordinal, region.begin));
  }
  if (!canAccess(context, *access.allocation)) {
    reportAndFail(fmt::format("memory of GPU {} is used on the wrong device: GPU {} has no access to it",
                              access.allocation->context->ordinal, context.ordinal));
  }
  if (access.allocation->kind == MemoryKind::registered && context.gpu().has("no-host-address"))
    reportAndFail(fmt::format("GPU {} is given registered memory by the host's address", context.ordinal));
  const Context* owner = access.allocation->onHost() ? nullptr : access.allocation->context;
  writes ? countTraffic(owner, &context, region.width * region.rows)
         : countTraffic(&context, owner, region.width * region.rows);
  return access;
}

}  // namespace gpuctx::sim
