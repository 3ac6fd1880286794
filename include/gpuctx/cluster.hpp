#pragma once

#include <gpuctx/context.hpp>
#include <gpuctx/replicated_array.hpp>
#include <gpuctx/spread_array.hpp>
#include <gpuctx/vector_math.hpp>

#include <mpi.h>
#include <cmath>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <vector>

namespace gpuctx {
namespace detail {
struct ClusterState;
}

namespace mpi {

struct ClusterOptions {
  /// Ranks with the same number, which is not negative, count as one node. Empty: those that share memory.
  std::optional<int> node = {};
  /// Whether MPI may be given device memory. Empty: what MPI says of itself. It is given none unless the
  /// ranks of each node see each other's GPUs.
  std::optional<bool> cudaAware = {};
};

/// The GPUs of all ranks of a communicator.
///
/// Making one, and every call but the plain getters, is collective: all ranks must make the same calls in the
/// same order, each on one thread at a time and outside bodies. MPI is called on that thread alone. If a call
/// fails on one rank, or the ranks disagree on an argument, all throw an Error that names a rank, and can go
/// on. On the rank that failed, the original exception is nested in it. A call that runs none of your code
/// throws std::bad_alloc if host memory runs out, and leaves no rank waiting in it.
///
/// Copies share everything. The last one may end before or after MPI_Finalize.
class GPUCTX_API Cluster {
 public:
  /// Deals the active GPUs of each node's ranks among them, and leaves each rank only its own as active. It
  /// starts no GPU but a rank's own in exclusive mode, and talks on a duplicate of the communicator.
  explicit Cluster(MPI_Comm communicator, const ClusterOptions& options = {});

  int rank() const;
  int size() const;
  /// The devices that were dealt, to all ranks together. A shared one counts for each of its ranks.
  int deviceCount() const;
  /// False where data goes through pinned stages.
  bool isCudaAware() const;

  /// This rank's shares of [0, n), divided over the active devices of all ranks in the order of the ranks. A
  /// rank with no GPU has no share. Weights and capacities are either one per active device of this rank, or
  /// `deviceCount()` of them. All other options must be the same on every rank.
  Split split(Index n, const SplitOptions& options = {}) const;

  /// Calls `void()` on this thread, so that a failure of any rank's is a failure of all. It is for what may
  /// fail on one rank alone, such as making an array or reading a file, and must make no call to this
  /// Cluster.
  template <std::invocable F>
  void together(F&& action) const {
    runCollective("together", {}, [&] { detail::callChecked(action); });
  }

  /// Whether it holds on any rank.
  bool anyOf(bool holds) const;

  /// As `GpuContext::run`. It returns when the GPU work of all ranks is done. If the ranks' splits leave a
  /// gap or overlap, as when one is out of date, that is an Error afterwards.
  template <Body F>
  void run(const Split& split, const F& body) const {
    runCollective("run", split.range(), [&] { GpuContext::instance().run(split, body); });
  }

  /// As `GpuContext::sum`, and adds the ranks' sums in the order of the ranks. All get the same result.
  template <SumBody F>
    requires Element<std::decay_t<std::invoke_result_t<const F&, Device&, Range>>>
  auto sum(const Split& split, const F& body) const {
    auto terms = termsOf("sum", true, split, [&] { return GpuContext::instance().sum(split, body); });
    return detail::total(terms);
  }

  // The calls on arrays follow what is queued on their devices' main and default streams, and are complete on
  // return. After a failure that was not one of arguments, what they were to write is undefined.

  /// The sum of all copies on all ranks replaces every copy, or every copy on one rank.
  template <Scalar T>
  void sumToAll(ReplicatedArray<T>& array) const {
    sumBytes(array.untyped(), sizeof(RealOf<T>), std::nullopt);
  }
  template <Scalar T>
  void sumTo(int root, ReplicatedArray<T>& array) const {
    sumBytes(array.untyped(), sizeof(RealOf<T>), root);
  }

  /// Sets every copy on every rank from the root's first copy, or from the root's values, which may be memory
  /// of any kind. Other ranks' values are ignored.
  template <Element T>
  void broadcast(int root, ReplicatedArray<T>& array) const {
    broadcastBytes(root, std::nullopt, array.untyped());
  }
  template <Element T>
  void broadcast(int root, std::span<const std::type_identity_t<T>> values, ReplicatedArray<T>& array) const {
    broadcastBytes(root, std::as_bytes(values), array.untyped());
  }

  /// Copies the items of all ranks, in order, to every copy on every rank, or to the root's values. Other
  /// ranks' values are ignored.
  template <Element T>
  void allGather(const SpreadArray<T>& parts, ReplicatedArray<T>& whole) const {
    allGatherBytes(parts.untyped(), whole.untyped());
  }
  template <Element T>
  void gather(int root, const SpreadArray<T>& parts, std::span<std::type_identity_t<T>> values) const {
    gatherBytes(root, parts.untyped(), std::as_writable_bytes(values));
  }

  /// Sets this rank's items from its own `array.size()` values, and the halos from all ranks'.
  template <Element T>
  void scatter(std::span<const std::type_identity_t<T>> values, SpreadArray<T>& array) const {
    scatterBytes(values.data(), values.size(), array.untyped());
  }

  /// Over the items of all ranks, which all get the same bits. A NaN on any rank gives NaN.
  template <Scalar T>
  T dot(const SpreadArray<T>& x, const SpreadArray<T>& y) const {
    const auto own = [&] {
      return DeviceScalar<T>(detail::dot(detail::typeOf<T>, x.untyped(), y.untyped())).value();
    };
    T product{};
    const auto add = [&] {
      auto terms = termsOf("dot", false, x.split(), own);
      product = detail::total(terms);
    };
    withoutTraps(std::cref(add));
    return product;
  }
  template <Scalar T>
  RealOf<T> norm(const SpreadArray<T>& x) const {
    const auto own = [&] {
      return DeviceScalar<RealOf<T>>(detail::norm(detail::typeOf<T>, x.untyped())).value();
    };
    RealOf<T> length = 0;
    const auto join = [&] {
      for (const auto& term : termsOf("norm", false, x.split(), own))
        length = static_cast<RealOf<T>>(combineNorms(length, term.value_or(0)));
    };
    withoutTraps(std::cref(join));
    return length;
  }

  /// As a SpreadArray's own calls, with the arrays of all ranks taken as one. A rank whose split changes
  /// briefly holds both its old and its new parts. If `moveTo` throws, all keep their splits and their items.
  template <Element T>
  void exchangeHalos(SpreadArray<T>& array) const {
    moveBytes("exchangeHalos", array.untyped(), array.split());
  }
  template <Element T>
  void moveTo(SpreadArray<T>& array, const Split& split) const {
    moveBytes("moveTo", array.untyped(), split);
  }

 private:
  friend class Balancer;

  /// What `own()` returns on each rank that has items.
  template <class F>
  std::vector<std::optional<std::invoke_result_t<const F&>>> termsOf(const char* call, bool runsUsersCode,
                                                                     const Split& split, const F& own) const {
    std::vector<std::optional<std::invoke_result_t<const F&>>> terms;
    const auto write = [&] {
      terms.resize(size());
      if (!split.range().empty()) terms[rank()].emplace(own());
      return terms.data();
    };
    gatherTerms(call, runsUsersCode, split.range(), sizeof terms[0], std::cref(write));
    return terms;
  }

  /// For arithmetic on the GPUs' results, which may give Inf or NaN as theirs does.
  static void withoutTraps(const std::function<void()>& action);
  static double combineNorms(double a, double b);

  detail::ClusterState& state() const;
  void runCollective(const char* call, Range items, const std::function<void()>& action) const;
  /// The action returns an entry for each rank, with this rank's written, and the other ranks' arrive.
  void gatherTerms(const char* call, bool runsUsersCode, Range items, std::size_t entryBytes,
                   const std::function<void*()>& action) const;
  void sumBytes(detail::ReplicatedBytes& array, std::size_t realBytes, std::optional<int> root) const;
  void broadcastBytes(int root, std::optional<std::span<const std::byte>> values,
                      detail::ReplicatedBytes& array) const;
  void allGatherBytes(const detail::SpreadBytes& parts, detail::ReplicatedBytes& whole) const;
  void gatherBytes(int root, const detail::SpreadBytes& parts, std::span<std::byte> values) const;
  void scatterBytes(const void* values, std::size_t count, detail::SpreadBytes& array) const;
  void moveBytes(const char* call, detail::SpreadBytes& array, const Split& split) const;

  std::shared_ptr<detail::ClusterState> state_;
};

}  // namespace mpi
}  // namespace gpuctx
