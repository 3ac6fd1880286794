#pragma once

#include <array>
#include <atomic>
#include <exception>
#include <initializer_list>
#include <span>
#include <vector>

#include "mpi/communicator.hpp"

// Note [No rank is left waiting]
// If a rank throws between two MPI calls, the other ranks wait in the second one forever. So any step that
// can fail on a single rank runs in CollectiveCall::attempt, which stores the exception. The rank continues
// to the next check, where all ranks throw. Code may throw directly only if every rank reaches the same
// decision from the same data. Allocation can fail too, so a collective's buffers are allocated before the
// check that precedes it.

namespace gpuctx::detail {

/// One rank's side of a call to a Cluster. See Note [No rank is left waiting].
class CollectiveCall {
 public:
  /// A value that must be equal on all ranks. The error message does not show the value of a hash.
  struct Argument {
    const char* name;
    Index value;
    bool isHash = false;
  };

  /// What each rank reports in `agree`.
  struct RankStatus {
    std::size_t callHash;
    std::array<Index, 4> arguments;
    Range items;
    bool flag;
    bool failed;
  };

  /// Shared by the successive calls on a communicator. `agree` needs one status per rank.
  struct Workspace {
    std::vector<RankStatus> statuses;
    std::atomic<bool> inUse = false;
  };

  /// Throws if another call is using the workspace.
  CollectiveCall(const char* callName, const Communicator& ranks, Workspace& workspace);
  CollectiveCall(const CollectiveCall&) = delete;
  CollectiveCall& operator=(const CollectiveCall&) = delete;
  ~CollectiveCall() { workspace_.inUse = false; }

  /// Runs a step and stores its exception. Once a step has failed, later steps are skipped.
  void attempt(const auto& step) noexcept {
    try {
      if (!failure_) step();
    } catch (...) {
      failure_ = std::current_exception();
    }
  }

  /// The first collective of every call. Throws on all ranks if any rank has failed, is in a different call
  /// or has different arguments, or if the ranks' items overlap or leave a gap. Returns whether any rank set
  /// `flag`.
  bool agree(std::initializer_list<Argument> arguments = {}, Range items = {}, bool flag = false);
  /// The result of the last `agree`. A rank's empty range is moved to the end of the previous rank's range.
  std::span<const RankStatus> statuses() const { return workspace_.statuses; }
  Range allItems() const { return {statuses().front().items.begin, statuses().back().items.end}; }

  /// A smaller collective for the later checks. Throws on all ranks if any rank has failed.
  void throwIfAnyFailed();

  const char* const name;
  /// If set, std::bad_alloc becomes an Error, like any other exception from the user's code.
  bool runsUserCode = false;

 private:
  /// Collective. Returns the number of ranks if none has failed.
  int firstFailedRank() const;
  /// Collective. Throws the exception of `rank` on all ranks.
  [[noreturn]] void throwFailureOf(int rank);
  void requireSameArguments(std::span<const Argument> arguments) const;
  void requireContiguousItems();

  const Communicator& ranks_;
  Workspace& workspace_;
  std::exception_ptr failure_;
};

}  // namespace gpuctx::detail
