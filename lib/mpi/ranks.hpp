#pragma once

#include <gpuctx/range.hpp>

#include <mpi.h>
#include <atomic>
#include <exception>
#include <functional>
#include <initializer_list>
#include <numeric>
#include <span>
#include <vector>

#include "mpi/disagreement.hpp"

// Note [No rank is left waiting]
// A rank that throws between two MPI calls leaves the others in the second for ever. So what can fail on one
// rank alone runs under a Turn, which keeps the failure, and the rank goes on to the next collective and
// reports it there. Whatever is thrown directly must follow from data that all ranks have.

namespace gpuctx::detail {

/// Throws for the status of an MPI call, which returns one only if the user's error handler lets it.
void checkMpi(int status, const char* doing);

/// A communicator of gpuctx's own, or none.
class Communicator {
 public:
  Communicator() = default;
  static Communicator duplicateOf(MPI_Comm original);
  /// Ranks keep their order. MPI_UNDEFINED gives none.
  Communicator splitBy(int colour) const;
  Communicator splitByMemory() const;

  Communicator(const Communicator&) = delete;
  Communicator& operator=(const Communicator&) = delete;
  ~Communicator();

  /// Every rank's value.
  template <class T>
  std::vector<T> gather(const T& mine) const {
    std::vector<T> values(size);
    checkMpi(MPI_Allgather(&mine, sizeof(T), MPI_BYTE, values.data(), sizeof(T), MPI_BYTE, handle),
             "gathering");
    return values;
  }

  /// Every rank's list.
  template <class T>
  std::vector<std::vector<T>> gatherLists(const std::vector<T>& mine) const {
    const std::vector<int> bytes = gather(static_cast<int>(mine.size() * sizeof(T)));
    std::vector<int> starts(size + 1, 0);
    std::partial_sum(bytes.begin(), bytes.end(), starts.begin() + 1);
    std::vector<T> all(starts.back() / sizeof(T) + 1);
    checkMpi(MPI_Allgatherv(mine.data(), bytes[rank], MPI_BYTE, all.data(), bytes.data(), starts.data(),
                            MPI_BYTE, handle),
             "gathering");
    std::vector<std::vector<T>> lists(size);
    for (int r = 0; r < size; ++r)
      lists[r].assign(&all[starts[r] / sizeof(T)], &all[starts[r + 1] / sizeof(T)]);
    return lists;
  }

  MPI_Comm handle = MPI_COMM_NULL;
  int rank = 0;
  int size = 0;

 private:
  explicit Communicator(MPI_Comm owned);
};

/// Rejects a call before MPI_Init, after MPI_Finalize, or from a body.
void requireMpi(const char* call);

/// One collective call on one rank. See Note [No rank is left waiting].
class Turn {
 public:
  Turn(const char* name, const Communicator& ranks, std::atomic<bool>& busy);
  Turn(const Turn&) = delete;
  Turn& operator=(const Turn&) = delete;
  ~Turn() { busy_.store(false, std::memory_order_release); }

  /// Does nothing once an action has failed.
  void attempt(const std::function<void()>& action) noexcept;
  bool hasFailed() const { return static_cast<bool>(failure_); }

  /// One small collective. Throws on all ranks if any has failed, is in another call, or has other values.
  void agree(std::initializer_list<Common> values = {}) const;
  /// Collective: throws that rank's failure on all.
  [[noreturn]] void throwFailureOf(int rank) const;

  const char* const call;

 private:
  const Communicator& ranks_;
  std::atomic<bool>& busy_;
  std::exception_ptr failure_;
};

}  // namespace gpuctx::detail
