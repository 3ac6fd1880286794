#pragma once

#include "kernel_run.hpp"

// Note [Flags]
// Kernels order each other through flags, as in CUDA's memory model. A release, or a fence before a volatile
// or atomic write, stores the block's clock with the flag. An acquire, or a fence after a volatile or atomic
// read, adds the stored clock to the reader's. Both need a scope that includes the other's GPU. The start of
// a kernel acts as a release of all that is before it, and its end as an acquire.
//
// The unit is the block: a release by one thread covers what its whole block has done so far, and the
// earlier releases of the blocks that share its entry in a clock. That can hide a race, but never invents
// one.

namespace gpuctx::sim {

/// Checks a block's accesses to global memory, and collects them for the race check.
class BlockMemory final : public ptx::GlobalMemory {
 public:
  BlockMemory(KernelRun& run, std::uint64_t blockNumber);

  ptx::Mask access(const ptx::WarpAccess& access, const ptx::Lanes& addresses, ptx::Mask lanes,
                   std::string& problem) override;
  void fence(ptx::Scope scope, bool acquires, bool releases) override;

  /// Checks the volatile and atomic accesses so far. It must be called before other work can see their
  /// results.
  void checkAtomics();
  /// Checks all remaining accesses, and passes what the block has acquired to the kernel.
  void finish();

 private:
  /// Accesses of one kind to one allocation, made with the same clock.
  struct Group {
    std::shared_ptr<Allocation> allocation;
    bool writes;
    ptx::Scope scope;
    std::shared_ptr<const Clock> clock;
    std::shared_ptr<ByteSet> bytes;
  };
  using SharedRelease = std::shared_ptr<const Release>;

  /// The group for a legal access, or null.
  Group* groupFor(const ptx::WarpAccess& access, std::uintptr_t address);
  /// Why an access is illegal, or nothing if it is legal.
  std::string findProblem(const Allocation* nearest, std::uintptr_t address, std::size_t bytes) const;
  void accessFlag(Allocation& allocation, std::uintptr_t address, const ptx::WarpAccess& access);
  void check(const Group& group, std::uint64_t release) const;
  void checkAll(std::uint64_t release);

  KernelRun& run_;
  unsigned releaseEntry_;
  std::shared_ptr<const Clock> clock_;
  std::vector<Group> groups_;
  SharedRelease released_;  ///< what its next write to a flag stores
  Release unacquired_;      ///< what the flags that it has read had stored
  /// These two only avoid repeated merges: the releases in `unacquired_`, and each merged with `released_`.
  std::set<SharedRelease> alreadyRead_;
  std::map<SharedRelease, SharedRelease> alreadyMerged_;
};

}  // namespace gpuctx::sim
