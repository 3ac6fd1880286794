#pragma once

#include <gpuctx/range.hpp>

#include <mpi.h>
#include <cstddef>
#include <span>
#include <utility>
#include <vector>

namespace gpuctx::detail {

/// Throws if an MPI call failed. MPI returns a failure only if the user's error handler lets it.
void checkMpi(int status, const char* doing);

/// Throws if `call` is made before MPI_Init, after MPI_Finalize, or from a body.
void requireMpi(const char* call);

/// Owns an MPI communicator, or is null. Its collectives do not allocate.
class Communicator {
 public:
  /// The size and offset in bytes of each rank's part of a gathered buffer.
  struct Layout {
    Layout() = default;
    Layout(std::span<const int> elementCounts, std::size_t elementBytes);

    std::vector<int> sizes;
    std::vector<int> offsets;
  };

  Communicator() = default;
  static Communicator duplicateOf(MPI_Comm original);
  /// The ranks keep their order. MPI_UNDEFINED gives a null communicator.
  Communicator splitBy(int color) const;
  Communicator splitBySharedMemory() const;

  Communicator(Communicator&& other) noexcept { *this = std::move(other); }
  Communicator& operator=(Communicator&& other) noexcept {
    std::swap(handle, other.handle);
    std::swap(rank, other.rank);
    std::swap(size, other.size);
    return *this;
  }
  ~Communicator();

  void broadcast(void* data, std::size_t bytes, int root) const;
  /// These work in place: each rank has written its own part of `data`, and receives the others.
  void allGather(void* data, std::size_t bytesPerRank) const;
  void allGather(void* data, const Layout& layout) const;
  /// Replaces each value by its minimum over all ranks.
  void allReduceMin(std::span<Index> values) const;

  MPI_Comm handle = MPI_COMM_NULL;
  int rank = 0;
  int size = 0;

 private:
  explicit Communicator(MPI_Comm owned);
};

}  // namespace gpuctx::detail
