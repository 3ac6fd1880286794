#include "mpi/collective_call.hpp"

#include <algorithm>
#include <cstring>
#include <new>
#include <string_view>

#include "core/errors.hpp"

namespace gpuctx::detail {

CollectiveCall::CollectiveCall(const char* callName, const Communicator& ranks, Workspace& workspace)
    : name(callName), ranks_(ranks), workspace_(workspace) {
  requireMpi(name);
  if (workspace.inUse.exchange(true))
    throwInvalid("{} was called during another call to the same Cluster", name);
}

bool CollectiveCall::agree(std::initializer_list<Argument> arguments, Range items, bool flag) {
  std::vector<RankStatus>& all = workspace_.statuses;
  RankStatus& own = all[ranks_.rank];
  own = {std::hash<std::string_view>()(name), {}, items, flag, failure_ != nullptr};
  for (std::size_t i = 0; const Argument& argument : arguments) own.arguments.at(i++) = argument.value;
  ranks_.allGather(all.data(), sizeof own);

  const auto failed = std::ranges::find_if(all, &RankStatus::failed);
  if (failed != all.end()) throwFailureOf(static_cast<int>(failed - all.begin()));
  requireSameArguments(arguments);
  requireContiguousItems();
  return std::ranges::any_of(all, &RankStatus::flag);
}

void CollectiveCall::requireSameArguments(std::span<const Argument> arguments) const {
  const RankStatus& first = statuses().front();
  for (int rank = 1; rank < ranks_.size; ++rank) {
    if (statuses()[rank].callHash != first.callHash)
      throwInvalid("rank {} is in a different call than rank 0; this rank is in {}", rank, name);
  }
  for (int rank = 1; rank < ranks_.size; ++rank) {
    const RankStatus& other = statuses()[rank];
    for (std::size_t i = 0; i < arguments.size(); ++i) {
      if (other.arguments[i] == first.arguments[i]) continue;
      if (arguments[i].isHash)
        throwInvalid("in {}, rank {} has different {} than rank 0", name, rank, arguments[i].name);
      throwInvalid("in {}, {} is {} on rank {}, but {} on rank 0", name, arguments[i].name,
                   other.arguments[i], rank, first.arguments[i]);
    }
  }
}

void CollectiveCall::requireContiguousItems() {
  const auto first = std::ranges::find_if_not(statuses(), &Range::empty, &RankStatus::items);
  Index end = first == statuses().end() ? 0 : first->items.begin;
  for (int rank = 0; rank < ranks_.size; ++rank) {
    Range& items = workspace_.statuses[rank].items;
    if (items.empty()) items = {end, end};
    if (items.begin != end) {
      throwInvalid("in {}, the items of rank {} begin at {}, but those of the ranks before it end at {}",
                   name, rank, items.begin, end);
    }
    end = items.end;
  }
}

void CollectiveCall::throwIfAnyFailed() {
  if (const int rank = firstFailedRank(); rank < ranks_.size) throwFailureOf(rank);
}

int CollectiveCall::firstFailedRank() const {
  Index rank = failure_ ? ranks_.rank : ranks_.size;
  ranks_.allReduceMin({&rank, 1});
  return static_cast<int>(rank);
}

void CollectiveCall::throwFailureOf(int rank) {
  const std::exception_ptr own = std::exchange(failure_, nullptr);
  struct {
    std::size_t length = 0;
    int status = 0;
    Error::Kind kind = Error::Kind::other;
    Error::Library library = Error::Library::gpuctx;
    bool isBadAlloc = false;
  } info;
  const char* what = "an exception that is not a std::exception";
  int gpu = -1;  // An id has a meaning only on its own rank, so it is not sent.
  try {
    if (rank == ranks_.rank) std::rethrow_exception(own);
  } catch (const Error& error) {
    what = error.what();
    info = {.status = error.status(), .kind = error.kind(), .library = error.library()};
    gpu = error.gpu();
  } catch (const std::bad_alloc& error) {
    what = error.what();
    info = {.kind = Error::Kind::hostResources, .isBadAlloc = !runsUserCode};
  } catch (const std::exception& error) {
    what = error.what();
  } catch (...) {  // NOLINT(bugprone-empty-catch)
  }
  info.length = std::strlen(what);
  ranks_.broadcast(&info, sizeof info, rank);

  std::string text;
  attempt([&] { text.assign(what).resize(info.length); });
  if (info.isBadAlloc || firstFailedRank() < ranks_.size) throw std::bad_alloc();
  ranks_.broadcast(text.data(), text.size(), rank);

  const std::string message = fmt::format("{} failed on rank {}: {}", name, rank, text);
  if (!own) throw Error(info.kind, message, info.library, info.status, gpu);
  try {
    std::rethrow_exception(own);
  } catch (...) {
    std::throw_with_nested(Error(info.kind, message, info.library, info.status, gpu));
  }
}

}  // namespace gpuctx::detail
