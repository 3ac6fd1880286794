#include "mpi/turn.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <limits>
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
struct Ballot {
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
    Ballot other{};
    Ballot total{};
    std::memcpy(&other, static_cast<Ballot*>(theirs) + i, sizeof other);
    std::memcpy(&total, static_cast<Ballot*>(ours) + i, sizeof total);
    for (std::size_t k = 0; k < total.common.size(); ++k) total.common[k].add(other.common[k]);
    for (const auto part : {&Ballot::failedRank, &Ballot::flag, &Ballot::items})
      (total.*part).add(other.*part);
    total.edges += other.edges;
    std::memcpy(static_cast<Ballot*>(ours) + i, &total, sizeof total);
  }
}

}  // namespace

Assembly::Assembly(const Communicator& members) : ranks_(members) {
  checkMpi(MPI_Type_contiguous(sizeof(Ballot), MPI_BYTE, &ballot_), "making a type");
  checkMpi(MPI_Type_commit(&ballot_), "making a type");
  checkMpi(MPI_Op_create(count, 1, &count_), "making an operation");
}

Assembly::~Assembly() {
  if (isFinalized()) return;
  MPI_Op_free(&count_);
  MPI_Type_free(&ballot_);
}

Turn::Turn(const char* name, Assembly& assembly) : call(name), assembly_(assembly), ranks_(assembly.ranks_) {
  requireMpi(call);
  if (assembly.busy_.exchange(true, std::memory_order_acquire))
    reject("{} was called during another call to the same Cluster", call);
}

void Turn::attempt(const std::function<void()>& action) noexcept {
  try {
    if (!failure_) action();
  } catch (...) {
    failure_ = std::current_exception();
  }
}

bool Turn::agree(std::initializer_list<Common> values, Range items, bool flag) const {
  const auto just = [](Index value) { return Extent{value, value}; };
  Ballot mine{{just(static_cast<Index>(std::hash<std::string_view>()(call)))},
              just(failure_ ? ranks_.rank : ranks_.size),
              just(flag ? 1 : 0),
              items.empty() ? Extent{std::numeric_limits<Index>::max(), 0} : Extent{items.begin, items.end},
              edgesOf(items.begin, items.end)};
  for (std::size_t i = 1; const Common& value : values) mine.common.at(i++) = just(value.value);
  Ballot all{};
  checkMpi(MPI_Allreduce(&mine, &all, 1, assembly_.ballot_, assembly_.count_, ranks_.handle), "agreeing");
  if (all.failedRank.least < ranks_.size) throwFailureOf(static_cast<int>(all.failedRank.least));

  for (std::size_t i = 0; i < all.common.size(); ++i) {
    if (all.common[i].least == all.common[i].most) continue;
    const std::vector<Index> each = ranks_.gather(mine.common[i].least);
    const auto other =
        static_cast<int>(std::ranges::adjacent_find(each, std::not_equal_to()) - each.begin()) + 1;
    if (i == 0) reject("rank {} made another call than rank 0; this rank called {}", other, call);
    requireSame(call, {std::data(values)[i - 1].name, each[0]}, each[other], other);
  }
  if (all.edges != edgesOf(all.items.least, all.items.most)) joinRanges(call, ranks_.gather(items));
  return all.flag.most == 1;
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
  ranks_.broadcast(facts.data(), sizeof facts, rank);
  message.resize(length);
  ranks_.broadcast(message.data(), message.size(), rank);
  message = fmt::format("{} failed on rank {}: {}", call, rank, message);
  if (!failure_) throw Error(message, status, gpu, fatal != 0);
  try {
    std::rethrow_exception(failure_);
  } catch (...) {
    std::throw_with_nested(Error(message, status, gpu, fatal != 0));
  }
}

std::vector<Range> joinRanges(const char* call, std::vector<Range> ranges) {
  const auto first = std::ranges::find_if_not(ranges, &Range::empty);
  Index end = first == ranges.end() ? 0 : first->begin;
  for (Range& range : ranges) {
    if (range.empty()) range = {end, end};
    if (range.begin != end) {
      reject("in {}, the items of rank {} begin at {}, but those of the ranks before it end at {}", call,
             &range - ranges.data(), range.begin, end);
    }
    end = range.end;
  }
  return ranges;
}

}  // namespace gpuctx::detail
