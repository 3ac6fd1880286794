#include "mpi/ranks.hpp"

#include <gpuctx/rank.hpp>

#include <algorithm>
#include <array>
#include <string_view>

#include "core/reject.hpp"

namespace gpuctx::detail {
namespace {

bool isFinalized() {
  int finalized = 0;
  MPI_Finalized(&finalized);
  return finalized != 0;
}

/// A call's name, and as many values as any call has.
constexpr std::size_t mostCommon = 6;

Index codeOf(std::string_view call) { return static_cast<Index>(std::hash<std::string_view>()(call)); }

}  // namespace

void checkMpi(int status, const char* doing) {
  if (status == MPI_SUCCESS) return;
  std::array<char, MPI_MAX_ERROR_STRING> text{};
  int length = 0;
  MPI_Error_string(status, text.data(), &length);
  throw Error(fmt::format("MPI failed while {}: {}", doing, text.data()), status);
}

void requireMpi(const char* call) {
  requireOutsideBody(call);
  int initialized = 0;
  MPI_Initialized(&initialized);
  if (initialized == 0) reject("{} came before MPI_Init, which gpuctx leaves to you", call);
  if (isFinalized()) reject("{} came after MPI_Finalize", call);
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
  if (original == MPI_COMM_NULL) reject("a Cluster needs a communicator, but was given MPI_COMM_NULL");
  int joinsTwoGroups = 0;
  checkMpi(MPI_Comm_test_inter(original, &joinsTwoGroups), "reading the communicator");
  if (joinsTwoGroups != 0) reject("a Cluster was given an intercommunicator; merge it first");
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

Turn::Turn(const char* name, const Communicator& ranks, std::atomic<bool>& busy)
    : call(name), ranks_(ranks), busy_(busy) {
  requireMpi(call);
  if (busy.exchange(true, std::memory_order_acquire))
    reject("{} was called during another call to the same Cluster", call);
}

void Turn::attempt(const std::function<void()>& action) noexcept {
  try {
    if (!failure_) action();
  } catch (...) {
    failure_ = std::current_exception();
  }
}

void Turn::agree(std::initializer_list<Common> values) const {
  std::array<Index, mostCommon> mine{codeOf(call)};
  std::ranges::transform(values, mine.begin() + 1, &Common::value);
  // The least of each value and of its complement, and the first rank that has failed.
  std::array<Index, 2 * mostCommon + 1> least{};
  std::ranges::copy(mine, least.begin());
  std::ranges::transform(mine, least.begin() + mostCommon, std::bit_not());
  least.back() = failure_ ? ranks_.rank : ranks_.size;
  checkMpi(MPI_Allreduce(MPI_IN_PLACE, least.data(), least.size(), MPI_INT64_T, MPI_MIN, ranks_.handle),
           "agreeing");
  if (least.back() < ranks_.size) throwFailureOf(static_cast<int>(least.back()));

  for (std::size_t i = 0; i < mostCommon; ++i) {
    if (least[i] == ~least[i + mostCommon]) continue;
    const std::vector<Index> all = ranks_.gather(mine[i]);
    const auto other =
        static_cast<int>(std::ranges::adjacent_find(all, std::not_equal_to()) - all.begin()) + 1;
    if (i == 0) reject("rank {} made another call than rank 0; this rank called {}", other, call);
    requireSame(call, {std::data(values)[i - 1].name, all[0]}, all[other], other);
  }
}

void Turn::throwFailureOf(int rank) const {
  std::string message;
  std::array<int, 3> facts{};
  auto& [length, status, fatal] = facts;
  int gpu = -1;
  try {
    if (rank == ranks_.rank) std::rethrow_exception(failure_);
  } catch (const Error& error) {
    message = error.what();
    status = error.status();
    fatal = error.fatal() ? 1 : 0;
    gpu = error.gpu();
  } catch (const std::exception& error) {
    message = error.what();
  } catch (...) {
    message = "an exception that is no std::exception";
  }
  length = static_cast<int>(message.size());
  checkMpi(MPI_Bcast(facts.data(), facts.size(), MPI_INT, rank, ranks_.handle), "passing on a failure");
  message.resize(length);
  checkMpi(MPI_Bcast(message.data(), length, MPI_CHAR, rank, ranks_.handle), "passing on a failure");
  message = fmt::format("{} failed on rank {}: {}", call, rank, message);
  if (!failure_) throw Error(message, status, gpu, fatal != 0);
  try {
    std::rethrow_exception(failure_);
  } catch (...) {
    std::throw_with_nested(Error(message, status, gpu, fatal != 0));
  }
}

}  // namespace gpuctx::detail
