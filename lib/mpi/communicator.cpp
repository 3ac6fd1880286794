#include "mpi/communicator.hpp"

#include <gpuctx/detail/rank.hpp>

#include <array>

#include "core/errors.hpp"

namespace gpuctx::detail {
namespace {

bool isFinalized() {
  int finalized = 0;
  MPI_Finalized(&finalized);
  return finalized != 0;
}

}  // namespace

void checkMpi(int status, const char* doing) {
  if (status == MPI_SUCCESS) return;
  std::array<char, MPI_MAX_ERROR_STRING> text{};
  int length = 0;
  MPI_Error_string(status, text.data(), &length);
  throw Error(Error::Kind::other, fmt::format("MPI failed while {}: {}", doing, text.data()),
              Error::Library::mpi, status);
}

void requireMpi(const char* call) {
  requireOutsideBody(call);
  // This check comes first, because after MPI_Finalize MPICH 3.4 reports that it was never initialized.
  if (isFinalized()) throwInvalid("{} was called after MPI_Finalize", call);
  int initialized = 0;
  MPI_Initialized(&initialized);
  if (initialized == 0) throwInvalid("{} was called before MPI_Init; gpuctx does not initialize MPI", call);
}

Communicator::Layout::Layout(std::span<const int> elementCounts, std::size_t elementBytes) {
  for (int offset = 0; const int count : elementCounts) {
    sizes.push_back(count * static_cast<int>(elementBytes));
    offsets.push_back(offset);
    offset += sizes.back();
  }
}

Communicator::Communicator(MPI_Comm owned) : handle(owned) {
  if (handle == MPI_COMM_NULL) return;
  MPI_Comm_rank(handle, &rank);
  MPI_Comm_size(handle, &size);
}

Communicator::~Communicator() {
  if (handle != MPI_COMM_NULL && !isFinalized()) MPI_Comm_free(&handle);
}

Communicator Communicator::duplicateOf(MPI_Comm original) {
  if (original == MPI_COMM_NULL) throwInvalid("a Cluster needs a communicator, but was given MPI_COMM_NULL");
  int isInter = 0;
  checkMpi(MPI_Comm_test_inter(original, &isInter), "querying the communicator");
  if (isInter != 0) throwInvalid("a Cluster was given an intercommunicator; merge it first");
  MPI_Comm result = MPI_COMM_NULL;
  checkMpi(MPI_Comm_dup(original, &result), "duplicating the communicator");
  return Communicator(result);
}

Communicator Communicator::splitBy(int color) const {
  MPI_Comm result = MPI_COMM_NULL;
  checkMpi(MPI_Comm_split(handle, color, rank, &result), "splitting the communicator");
  return Communicator(result);
}

Communicator Communicator::splitBySharedMemory() const {
  MPI_Comm result = MPI_COMM_NULL;
  checkMpi(MPI_Comm_split_type(handle, MPI_COMM_TYPE_SHARED, rank, MPI_INFO_NULL, &result),
           "splitting the communicator by node");
  return Communicator(result);
}

void Communicator::broadcast(void* data, std::size_t bytes, int root) const {
  checkMpi(MPI_Bcast(data, static_cast<int>(bytes), MPI_BYTE, root, handle), "broadcasting");
}

void Communicator::allGather(void* data, std::size_t bytesPerRank) const {
  checkMpi(MPI_Allgather(MPI_IN_PLACE, 0, MPI_BYTE, data, static_cast<int>(bytesPerRank), MPI_BYTE, handle),
           "gathering");
}

void Communicator::allGather(void* data, const Layout& layout) const {
  checkMpi(MPI_Allgatherv(MPI_IN_PLACE, 0, MPI_BYTE, data, layout.sizes.data(), layout.offsets.data(),
                          MPI_BYTE, handle),
           "gathering");
}

void Communicator::allReduceMin(std::span<Index> values) const {
  checkMpi(MPI_Allreduce(MPI_IN_PLACE, values.data(), static_cast<int>(values.size()), MPI_INT64_T, MPI_MIN,
                         handle),
           "finding a minimum");
}

}  // namespace gpuctx::detail
