#include <gpuctx/cluster_balancer.hpp>

#include "core/floating_point_scope.hpp"
#include "mpi/cluster_state.hpp"
#include "split/balance_model.hpp"
#include "split/divide.hpp"

namespace gpuctx::mpi {

struct Balancer::State {
  State(Cluster ranks, Index n, detail::GlobalPlan planned)
      : cluster(std::move(ranks)),
        plan(std::move(planned)),
        model(n, plan.options),
        split(splitOf(model.ranges())) {
    const detail::Offers& offers = cluster.state().offers;
    for (int rank = 0; rank < cluster.size(); ++rank) {
      starts.push_back(offers.firstDevice(rank));
      counts.push_back(offers.firstDevice(rank + 1) - starts.back());
    }
  }

  void agree(detail::CollectiveCall& turn) const { turn.agree({{"the Balancer's number", plan.number}}); }
  Split splitOf(std::span<const Range> ranges) const {
    return plan.split([&](std::size_t i) { return ranges[i]; });
  }

  Cluster cluster;
  detail::GlobalPlan plan;
  detail::BalanceModel model;
  Split split;
  RunReport report;
  /// Of each rank's devices.
  std::vector<int> counts;
  std::vector<int> starts;
};

Balancer::Balancer(const Cluster& cluster, Index n, const SplitOptions& options) {
  const detail::FloatingPointScope noTraps;
  state_ = std::make_unique<State>(cluster, n, cluster.state().plan("making a Balancer", n, options));
}
Balancer::Balancer(Balancer&&) noexcept = default;
Balancer& Balancer::operator=(Balancer&&) noexcept = default;
Balancer::~Balancer() = default;

Balancer::State& Balancer::state() const {
  if (!state_) detail::throwInvalid("this Balancer was moved from");
  return *state_;
}

const Cluster& Balancer::cluster() const { return state().cluster; }
const RunReport& Balancer::report() const { return state().report; }
std::vector<double> Balancer::weights() const {
  const detail::FloatingPointScope noTraps;
  return state().model.weights();
}

Split Balancer::split() const { return currentSplit(); }
const Split& Balancer::currentSplit() const { return state().split; }

void Balancer::runAndRecord(const std::function<RunReport()>& run) {
  State& self = state();
  detail::CollectiveCall turn = self.cluster.state().turn("a Balancer's run");
  turn.runsUsersCode = true;
  RunReport mine;
  std::vector<double> seconds;
  turn.attempt([&] {
    seconds.resize(self.model.ranges().size());
    mine = run();
  });
  self.agree(turn);
  for (std::size_t i = 0; i < mine.devices.size(); ++i)
    seconds[self.plan.mine[i].second] = mine.devices[i].busySeconds;
  detail::checkMpi(MPI_Allgatherv(MPI_IN_PLACE, 0, MPI_DOUBLE, seconds.data(), self.counts.data(),
                                  self.starts.data(), MPI_DOUBLE, self.cluster.state().all.handle),
                   "gathering times");
  const detail::FloatingPointScope noTraps;
  self.model.observe(seconds);
  self.report = std::move(mine);
}

bool Balancer::rebalance() {
  State& self = state();
  detail::ClusterState& cluster = self.cluster.state();
  detail::CollectiveCall turn = cluster.turn("rebalance");
  constexpr Index failed = -1;
  std::vector<Range> ranges;
  std::vector<Index> ends;
  turn.attempt([&] {
    ranges = self.model.ranges();
    ends.resize(ranges.size(), failed);
  });
  self.agree(turn);
  turn.attempt([&] {
    const detail::FloatingPointScope noTraps;
    self.model.rebalance();
    std::ranges::transform(self.model.ranges(), ends.begin(), &Range::end);
  });
  // On unlike CPUs the model's logarithms may differ in their last bit. The least of the ranks' boundaries
  // keep to the granularity and the capacities, as each rank's do.
  detail::checkMpi(MPI_Allreduce(MPI_IN_PLACE, ends.data(), static_cast<int>(ends.size()), MPI_INT64_T,
                                 MPI_MIN, cluster.all.handle),
                   "agreeing on a split");
  const bool moves = !std::ranges::equal(ranges, ends, {}, &Range::end);
  // Until all ranks have the new split, the model keeps the old one.
  self.model.adopt(std::move(ranges));
  if (!moves) return false;
  std::vector<Range> next;
  Split split;
  if (ends.back() != failed) turn.attempt([&] { split = self.splitOf(next = detail::rangesFrom(ends)); });
  turn.throwIfAnyFailed();
  self.model.adopt(std::move(next));
  self.split = std::move(split);
  return true;
}

}  // namespace gpuctx::mpi
