#pragma once

#include <mpi.h>
#include <numeric>
#include <vector>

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

  void broadcast(void* data, std::size_t bytes, int root) const {
    checkMpi(MPI_Bcast(data, static_cast<int>(bytes), MPI_BYTE, root, handle), "broadcasting");
  }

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

bool isFinalized();
/// Rejects a call before MPI_Init, after MPI_Finalize, or from a body.
void requireMpi(const char* call);

}  // namespace gpuctx::detail
