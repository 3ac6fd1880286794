#include "mpi/communicator.hpp"

#include <gpuctx/detail/rank.hpp>

#include <array>

#include "core/errors.hpp"

namespace gpuctx::detail {

bool isFinalized() {
  int finalized = 0;
  MPI_Finalized(&finalized);
  return finalized != 0;
}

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
  // First, since MPICH 3.4 then says that it was never initialized.
  if (isFinalized()) throwInvalid("{} came after MPI_Finalize", call);
  int initialized = 0;
  MPI_Initialized(&initialized);
  if (initialized == 0) throwInvalid("{} came before MPI_Init, which gpuctx leaves to you", call);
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
  requireMpi("making a Cluster");
  if (original == MPI_COMM_NULL) throwInvalid("a Cluster needs a communicator, but was given MPI_COMM_NULL");
  int joinsTwoGroups = 0;
  checkMpi(MPI_Comm_test_inter(original, &joinsTwoGroups), "reading the communicator");
  if (joinsTwoGroups != 0) throwInvalid("a Cluster was given an intercommunicator; merge it first");
  MPI_Comm made = MPI_COMM_NULL;
  checkMpi(MPI_Comm_dup(original, &made), "duplicating the communicator");
  return Communicator(made);
}

Communicator Communicator::splitBy(int colour) const {
  MPI_Comm made = MPI_COMM_NULL;
  checkMpi(MPI_Comm_split(handle, colour, rank, &made), "grouping the ranks");
  return Communicator(made);
}

Communicator Communicator::splitByMemory() const {
  MPI_Comm made = MPI_COMM_NULL;
  checkMpi(MPI_Comm_split_type(handle, MPI_COMM_TYPE_SHARED, rank, MPI_INFO_NULL, &made),
           "finding the nodes");
  return Communicator(made);
}

}  // namespace gpuctx::detail
