#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <set>
#include <unordered_map>
#include <vector>

#include "access_record.hpp"
#include "clock.hpp"
#include "context.hpp"
#include "pool.hpp"
#include "region.hpp"

namespace gpuctx::sim {

enum class MemoryKind { device, managed, pinned, registered };

struct Allocation : ContextObject {
  Allocation(Context& owner, MemoryKind where, std::size_t size, void* registered);
  Allocation(const Allocation&) = delete;
  Allocation& operator=(const Allocation&) = delete;
  ~Allocation();

  MemoryKind kind;
  std::size_t bytes;
  void* base;
  std::shared_ptr<Pool> pool;
  std::size_t offsetInPool = 0;
  bool isFromKernel = false;  ///< by malloc in device code
  bool freed = false;
  bool pagesReleased = false;  ///< its pages were returned to the system
  std::uint64_t freeSerial =
      0;  ///< of a stream-ordered free; work that was queued before it may use the memory
  std::vector<AccessRecord> records;  ///< the accesses that later ones may race with
  std::unordered_map<std::uintptr_t, std::shared_ptr<const Release>>
      releases;  ///< by the address of the flag

  /// Sets every bit, as in newly allocated memory.
  void poison() const;
  bool onHost() const { return kind == MemoryKind::pinned || kind == MemoryKind::registered; }
};

/// A checked access to memory that the simulator knows; without an allocation, to pageable memory.
struct Access {
  std::shared_ptr<Allocation> allocation;
  Region region;
  bool writes;
};

/// New memory with every bit set: NaN as a float, -1 as an integer.
std::shared_ptr<Allocation> allocate(Context& context, MemoryKind kind, std::size_t bytes,
                                     const std::shared_ptr<Pool>& pool = nullptr);
void registerHost(Context& context, void* base, std::size_t bytes);
/// The live allocation that contains an address, or null.
std::shared_ptr<Allocation> find(const void* address);
/// The allocation, even a freed one, that an address is in or just outside of; or null.
std::shared_ptr<Allocation> findNear(std::uintptr_t address);
/// The allocation that `base` must be the start of.
std::shared_ptr<Allocation> findToFree(const void* base, bool onHost);
/// Marks it as freed, so that a later use is reported. Work that is already queued can still use it.
void release(const std::shared_ptr<Allocation>& allocation);
void freeAllIn(const Context& context);
std::size_t allocationsOn(int ordinal);
/// An address in an allocation, as reports show it.
std::string describe(const Allocation& allocation, std::uintptr_t address);

/// An access by a copy, which may access any memory.
Access copyAccess(Region region, bool writes);
/// An access by a GPU's SMs, which may access only its own memory, its peers' and pinned memory.
Access deviceAccess(const Context& context, Region region, bool writes);
bool canAccess(const Context& context, const Allocation& allocation);

}  // namespace gpuctx::sim
