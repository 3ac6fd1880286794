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

/// Splits, runs and arrays that span the ranks of an MPI job.
namespace mpi {

/// Options for creating a Cluster.
struct ClusterOptions {
  /// Ranks that give the same number count as one node. It must not be negative. By default, ranks that share
  /// memory are one node.
  std::optional<int> node = {};
  /// Whether MPI may be given device memory. By default, gpuctx asks MPI. In either case MPI gets device
  /// memory only if the ranks of each node can see each other's GPUs.
  std::optional<bool> cudaAware = {};
};

/// The GPUs of all ranks of an MPI communicator.
///
/// The constructor and every call except the getters are collective. All ranks must make the same calls in
/// the same order, from one thread at a time and outside bodies. MPI is called only on the calling thread.
///
/// If a call fails on one rank, or the ranks pass different arguments, every rank throws an Error that names
/// a rank, and the Cluster stays usable. On the rank that failed, the original exception is nested in the
/// Error. A call that runs none of your code throws std::bad_alloc if host memory runs out, and leaves no
/// rank waiting.
///
/// The calls on arrays wait for the work already queued on their devices' main and default streams, and are
/// complete when they return. If one fails for a reason other than its arguments, its output is undefined.
///
/// Copies of a Cluster share their state. The last copy may be destroyed before or after MPI_Finalize.
class GPUCTX_API Cluster {
 public:
  /// Assigns each node's active GPUs to its ranks, and leaves only this rank's GPUs active. It creates no
  /// CUDA context, except on this rank's GPUs in exclusive mode. The Cluster uses a duplicate of the
  /// communicator.
  explicit Cluster(MPI_Comm communicator, const ClusterOptions& options = {});

  /// This process's rank in the communicator.
  int rank() const;
  /// The number of ranks.
  int size() const;
  /// The number of devices assigned to all ranks together. A shared GPU counts once for each of its ranks.
  int deviceCount() const;
  /// Whether MPI is given device memory. If not, data goes through pinned staging buffers.
  bool isCudaAware() const;

  /// Divides [0, n) among the active devices of all ranks, in rank order, and returns this rank's shares. A
  /// rank with no GPU has no share. Give weights and capacities either for each active device of this rank,
  /// or for all `deviceCount()` devices. All other options must be the same on every rank.
  Split split(Index n, const SplitOptions& options = {}) const;

  /// Calls `action()` on this thread. If it throws on any rank, all ranks throw. Use it for steps that can
  /// fail on a single rank, such as allocating an array or reading a file. The action must not call this
  /// Cluster.
  template <std::invocable F>
  void together(F&& action) const {
    runCollective("together", {}, [&] { detail::callChecked(action); });
  }

  /// Whether the condition is true on any rank.
  bool anyOf(bool condition) const;

  /// Like `GpuContext::run`, but returns when the GPU work of all ranks is done. If the ranks' splits overlap
  /// or leave a gap, for example because one is out of date, it throws an Error after the run.
  template <Body F>
  void run(const Split& split, const F& body) const {
    runCollective("run", split.range(), [&] { GpuContext::instance().run(split, body); });
  }

  /// Like `GpuContext::sum`, but also adds the ranks' sums, in rank order. All ranks get the same result.
  template <SumBody F>
    requires Element<std::decay_t<std::invoke_result_t<const F&, Device&, Range>>>
  auto sum(const Split& split, const F& body) const {
    auto terms = termsOf("sum", true, split, [&] { return GpuContext::instance().sum(split, body); });
    return detail::total(terms);
  }

  /// Replaces every copy on every rank by the sum of all copies on all ranks.
  template <Scalar T>
  void sumToAll(ReplicatedArray<T>& array) const {
    sumBytes(array.untyped(), sizeof(RealOf<T>), std::nullopt);
  }
  /// Replaces the copies on rank `root` by the sum of all copies on all ranks.
  template <Scalar T>
  void sumTo(int root, ReplicatedArray<T>& array) const {
    sumBytes(array.untyped(), sizeof(RealOf<T>), root);
  }

  /// Sets every copy on every rank from the first copy on rank `root`.
  template <Element T>
  void broadcast(int root, ReplicatedArray<T>& array) const {
    broadcastBytes(root, std::nullopt, array.untyped());
  }
  /// Sets every copy on every rank from the root's `values`, which may be in any kind of memory. The other
  /// ranks' `values` are ignored.
  template <Element T>
  void broadcast(int root, std::span<const std::type_identity_t<T>> values, ReplicatedArray<T>& array) const {
    broadcastBytes(root, std::as_bytes(values), array.untyped());
  }

  /// Copies the items of all ranks, in order, to every copy of `whole` on every rank.
  template <Element T>
  void allGather(const SpreadArray<T>& parts, ReplicatedArray<T>& whole) const {
    allGatherBytes(parts.untyped(), whole.untyped());
  }
  /// Copies the items of all ranks, in order, to the root's `values`. The other ranks' `values` are ignored.
  template <Element T>
  void gather(int root, const SpreadArray<T>& parts, std::span<std::type_identity_t<T>> values) const {
    gatherBytes(root, parts.untyped(), std::as_writable_bytes(values));
  }

  /// Sets this rank's items from its own `array.size()` values, and then exchanges the halos between ranks.
  template <Element T>
  void scatter(std::span<const std::type_identity_t<T>> values, SpreadArray<T>& array) const {
    scatterBytes(values.data(), values.size(), array.untyped());
  }

  /// The dot product over the items of all ranks. All ranks get the same bits. A NaN on any rank gives NaN.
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
  /// The Euclidean norm over the items of all ranks, with the same guarantees as `dot`.
  template <Scalar T>
  RealOf<T> norm(const SpreadArray<T>& x) const {
    const auto own = [&] {
      return DeviceScalar<RealOf<T>>(detail::norm(detail::typeOf<T>, x.untyped())).value();
    };
    RealOf<T> length = 0;
    const auto combine = [&] {
      for (const auto& term : termsOf("norm", false, x.split(), own))
        length = static_cast<RealOf<T>>(combineNorms(length, term.value_or(0)));
    };
    withoutTraps(std::cref(combine));
    return length;
  }

  /// Like `SpreadArray::exchangeHalos`, but treats the arrays of all ranks as one array.
  template <Element T>
  void exchangeHalos(SpreadArray<T>& array) const {
    moveBytes("exchangeHalos", array.untyped(), array.split());
  }
  /// Like `SpreadArray::moveTo`, but items also move between ranks. A rank whose split changes briefly holds
  /// both its old and its new parts. If the call throws, all ranks keep their splits and their items.
  template <Element T>
  void moveTo(SpreadArray<T>& array, const Split& split) const {
    moveBytes("moveTo", array.untyped(), split);
  }

 private:
  friend class Balancer;

  /// Collective. Returns the result of `own()` on each rank that has items.
  template <class F>
  std::vector<std::optional<std::invoke_result_t<const F&>>> termsOf(const char* name, bool runsUserCode,
                                                                     const Split& split, const F& own) const {
    std::vector<std::optional<std::invoke_result_t<const F&>>> terms;
    const auto write = [&] {
      terms.resize(size());
      if (!split.range().empty()) terms[rank()].emplace(own());
      return terms.data();
    };
    gatherTerms(name, runsUserCode, split.range(), sizeof terms[0], std::cref(write));
    return terms;
  }

  /// Disables floating-point traps, because the GPUs' results may be Inf or NaN.
  static void withoutTraps(const std::function<void()>& action);
  static double combineNorms(double a, double b);

  detail::ClusterState& state() const;
  void runCollective(const char* name, Range items, const std::function<void()>& action) const;
  /// The action returns an array of one term per rank, with this rank's term set. This fills in the others.
  void gatherTerms(const char* name, bool runsUserCode, Range items, std::size_t termBytes,
                   const std::function<void*()>& action) const;
  void sumBytes(detail::ReplicatedBytes& array, std::size_t realBytes, std::optional<int> root) const;
  void broadcastBytes(int root, std::optional<std::span<const std::byte>> values,
                      detail::ReplicatedBytes& array) const;
  void allGatherBytes(const detail::SpreadBytes& parts, detail::ReplicatedBytes& whole) const;
  void gatherBytes(int root, const detail::SpreadBytes& parts, std::span<std::byte> values) const;
  void scatterBytes(const void* values, std::size_t count, detail::SpreadBytes& array) const;
  void moveBytes(const char* name, detail::SpreadBytes& array, const Split& split) const;

  std::shared_ptr<detail::ClusterState> state_;
};

}  // namespace mpi
}  // namespace gpuctx
