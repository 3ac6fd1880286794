#include "mpi/collective_call.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <limits>
#include <new>
#include <string_view>

#include "mpi/mixing.hpp"

namespace gpuctx::detail {
namespace {

/// The least and the most of a value, over the ranks counted so far.
struct Extent {
  Index least;
  Index most;

  void add(Extent other) { *this = {std::min(least, other.least), std::max(most, other.most)}; }
};

/// What one rank says, or several together.
struct RankStatus {
  /// The call, and then as many values as any call has.
  std::array<Extent, 5> common;
  Extent failedRank;
  Extent flag;
  Extent items;
  /// Each rank adds a hash of where its items end, less one of where they begin. All but the outermost cancel
  /// if, and in practice only if, there is no gap and no overlap.
  std::uint64_t edges;
};

std::uint64_t edgesOf(Index begin, Index end) { return end > begin ? mixed(1, end) - mixed(1, begin) : 0; }

// MPI's buffers need not be aligned.
void count(void* theirs, void* ours, int* length,
           MPI_Datatype* /*type*/) {  // NOLINT(readability-non-const-parameter)
  for (int i = 0; i < *length; ++i) {
    RankStatus other{};
    RankStatus total{};
    std::memcpy(&other, static_cast<RankStatus*>(theirs) + i, sizeof other);
    std::memcpy(&total, static_cast<RankStatus*>(ours) + i, sizeof total);
    for (std::size_t k = 0; k < total.common.size(); ++k) total.common[k].add(other.common[k]);
    for (const auto part : {&RankStatus::failedRank, &RankStatus::flag, &RankStatus::items})
      (total.*part).add(other.*part);
    total.edges += other.edges;
    std::memcpy(static_cast<RankStatus*>(ours) + i, &total, sizeof total);
  }
}

/// What MPI needs to count ballots. MPI_Finalize frees it, as it deletes the attributes of MPI_COMM_SELF: a
/// Cluster may end later than that, and MPICH prints a warning for a type that is left.
struct Counting {
  Counting() {
    checkMpi(MPI_Type_contiguous(sizeof(RankStatus), MPI_BYTE, &type), "making a type");
    checkMpi(MPI_Type_commit(&type), "making a type");
    checkMpi(MPI_Op_create(count, 1, &operation), "making an operation");
    int key = 0;
    checkMpi(MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, end, &key, nullptr), "making an attribute");
    checkMpi(MPI_Comm_set_attr(MPI_COMM_SELF, key, this), "making an attribute");
    MPI_Comm_free_keyval(&key);
  }

  static int end(MPI_Comm /*ranks*/, int /*key*/, void* self, void* /*extra*/) {
    MPI_Op_free(&static_cast<Counting*>(self)->operation);
    return MPI_Type_free(&static_cast<Counting*>(self)->type);
  }

  MPI_Datatype type = MPI_DATATYPE_NULL;
  MPI_Op operation = MPI_OP_NULL;
};

/// The root's text. A rank with no memory for it throws only once it has all passed.
std::string broadcastText(const Communicator& ranks, const char* text, std::size_t length, int root) {
  std::array<char, 1024> piece{};
  std::string whole;
  std::exception_ptr failure;
  try {
    whole.reserve(length);
  } catch (...) {
    failure = std::current_exception();
  }
  for (std::size_t done = 0; done < length; done += piece.size()) {
    const std::size_t bytes = std::min(piece.size(), length - done);
    if (ranks.rank == root) std::copy_n(text + done, bytes, piece.begin());
    ranks.broadcast(piece.data(), bytes, root);
    if (!failure) whole.append(piece.data(), bytes);
  }
  if (failure) std::rethrow_exception(failure);
  return whole;
}

}  // namespace

CollectiveCall::CollectiveCall(const char* name, Assembly& assembly)
    : call(name), assembly_(assembly), ranks_(assembly.ranks_) {
  requireMpi(call);
  if (assembly.busy_.exchange(true, std::memory_order_acquire))
    throwInvalid("{} was called during another call to the same Cluster", call);
}

bool CollectiveCall::agree(std::initializer_list<Common> values, Range items, bool flag) {
  const auto just = [](Index value) { return Extent{value, value}; };
  RankStatus mine{
      {just(static_cast<Index>(std::hash<std::string_view>()(call)))},
      just(failure_ ? ranks_.rank : ranks_.size),
      just(flag ? 1 : 0),
      items.empty() ? Extent{std::numeric_limits<Index>::max(), 0} : Extent{items.begin, items.end},
      edgesOf(items.begin, items.end)};
  for (std::size_t i = 1; const Common& value : values) mine.common.at(i++) = just(value.value);
  static Counting counting;
  RankStatus all{};
  checkMpi(MPI_Allreduce(&mine, &all, 1, counting.type, counting.operation, ranks_.handle), "agreeing");
  if (all.failedRank.least < ranks_.size) throwFailureOf(static_cast<int>(all.failedRank.least));

  for (std::size_t i = 0; i < all.common.size(); ++i) {
    if (all.common[i].least == all.common[i].most) continue;
    const std::vector<Index> each = gather(ranks_, mine.common[i].least);
    const auto other =
        static_cast<int>(std::ranges::adjacent_find(each, std::not_equal_to()) - each.begin()) + 1;
    if (i == 0) throwInvalid("rank {} made another call than rank 0; this rank called {}", other, call);
    requireSame(call, {std::data(values)[i - 1].name, each[0]}, each[other], other);
  }
  if (all.edges != edgesOf(all.items.least, all.items.most)) joinRanges(call, gather(ranks_, items));
  return all.flag.most == 1;
}

void CollectiveCall::throwIfAnyFailed() const {
  int first = failure_ ? ranks_.rank : ranks_.size;
  checkMpi(MPI_Allreduce(MPI_IN_PLACE, &first, 1, MPI_INT, MPI_MIN, ranks_.handle), "agreeing");
  if (first < ranks_.size) throwFailureOf(first);
}

void CollectiveCall::throwFailureOf(int rank) const {
  const char* text = "an exception that is no std::exception";
  struct {
    int length = 0;
    int status = 0;
    Error::Kind kind = Error::Kind::other;
    Error::Library library = Error::Library::gpuctx;
    int isBadAlloc = 0;
  } facts;
  auto& [length, status, kind, library, isBadAlloc] = facts;
  int gpu = -1;
  try {
    if (rank == ranks_.rank) std::rethrow_exception(failure_);
  } catch (const Error& error) {
    text = error.what();
    status = error.status();
    kind = error.kind();
    library = error.library();
    gpu = error.gpu();
  } catch (const std::bad_alloc& error) {
    text = error.what();
    kind = Error::Kind::hostResources;
    isBadAlloc = runsUsersCode ? 0 : 1;
  } catch (const std::exception& error) {
    text = error.what();
  } catch (...) {  // NOLINT(bugprone-empty-catch)
  }
  length = static_cast<int>(std::strlen(text));
  ranks_.broadcast(&facts, sizeof facts, rank);
  if (isBadAlloc != 0) throw std::bad_alloc();
  const std::string message =
      fmt::format("{} failed on rank {}: {}", call, rank, broadcastText(ranks_, text, length, rank));
  if (!failure_) throw Error(kind, message, library, status, gpu);
  try {
    std::rethrow_exception(failure_);
  } catch (...) {
    std::throw_with_nested(Error(kind, message, library, status, gpu));
  }
}

std::vector<Range> joinRanges(const char* call, std::vector<Range> ranges) {
  const auto first = std::ranges::find_if_not(ranges, &Range::empty);
  Index end = first == ranges.end() ? 0 : first->begin;
  for (Range& range : ranges) {
    if (range.empty()) range = {end, end};
    if (range.begin != end) {
      throwInvalid("in {}, the items of rank {} begin at {}, but those of the ranks before it end at {}",
                   call, &range - ranges.data(), range.begin, end);
    }
    end = range.end;
  }
  return ranges;
}

}  // namespace gpuctx::detail
