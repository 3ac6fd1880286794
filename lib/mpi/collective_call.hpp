#pragma once

#include <atomic>
#include <exception>
#include <initializer_list>
#include <vector>

#include "mpi/communicator.hpp"
#include "mpi/disagreement.hpp"

// Note [No rank is left waiting]
// A rank that throws between two MPI calls leaves the others in the second for ever. So what can fail on one
// rank alone runs under a CollectiveCall, which keeps the failure, and the rank goes on to the next
// collective and reports it there. Whatever is thrown directly must follow from data that all ranks have.
// Allocating can fail too, so memory that a collective needs is allocated before the ranks agree to go on.

namespace gpuctx::detail {

/// Ranks that make one call at a time.
class Assembly {
 public:
  explicit Assembly(const Communicator& members) : ranks_(members) {}

 private:
  friend class CollectiveCall;
  const Communicator& ranks_;
  std::atomic<bool> busy_ = false;
};

/// One collective call on one rank. See Note [No rank is left waiting].
class CollectiveCall {
 public:
  CollectiveCall(const char* name, Assembly& assembly);
  CollectiveCall(const CollectiveCall&) = delete;
  CollectiveCall& operator=(const CollectiveCall&) = delete;
  ~CollectiveCall() { assembly_.busy_.store(false, std::memory_order_release); }

  /// Does nothing once an action has failed.
  void attempt(const auto& action) noexcept {
    try {
      if (!failure_) action();
    } catch (...) {
      failure_ = std::current_exception();
    }
  }

  /// One small collective. Throws on all ranks if any has failed, is in another call or has other values, or
  /// if their items leave a gap or overlap. Returns whether any has raised the flag.
  bool agree(std::initializer_list<Common> values = {}, Range items = {}, bool flag = false);
  /// One small collective. Throws on all ranks if any has failed.
  void throwIfAnyFailed() const;

  /// Two collectives, for calls that are rare: the value of each rank of `among`.
  template <class T>
  std::vector<T> gather(const Communicator& among, const T& mine) {
    std::vector<T> values;
    attempt([&] { values.resize(among.size); });
    throwIfAnyFailed();
    among.gather(mine, values.data());
    return values;
  }

  const char* const call;
  /// Whatever the user's code throws becomes an Error. Otherwise std::bad_alloc stays what it is.
  bool runsUsersCode = false;

 private:
  /// Collective: throws that rank's failure on all.
  [[noreturn]] void throwFailureOf(int rank) const;

  Assembly& assembly_;
  const Communicator& ranks_;
  std::exception_ptr failure_;
};

/// The ranks' ranges as one contiguous list, in which an empty range lies where the one before it ends.
/// Rejects gaps and overlaps.
std::vector<Range> joinRanges(const char* call, std::vector<Range> ranges);

}  // namespace gpuctx::detail
