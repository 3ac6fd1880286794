#include <gpuctx/cluster_balancer.hpp>

#include "mpi/cluster_state.hpp"
#include "split/balance_model.hpp"
#include "split/divide.hpp"

namespace gpuctx::mpi {

struct Balancer::State {
  State(Cluster ranks, Index n, const SplitOptions& options)
      : cluster(std::move(ranks)),
        plan(cluster.state().plan("making a Balancer", n, options)),
        model(n, plan.options) {
    const detail::Offers& offers = cluster.state().offers;
    for (int rank = 0; rank < cluster.size(); ++rank) {
      starts.push_back(offers.firstDevice(rank));
      counts.push_back(offers.firstDevice(rank + 1) - starts.back());
    }
  }

  void agree(const detail::Turn& turn) const { turn.agree({{"the Balancer's number", number}}); }

  Cluster cluster;
  detail::GlobalPlan plan;
  detail::BalanceModel model;
  RunReport report;
  Index number = ++cluster.state().balancersMade;
  /// Of each rank's devices.
  std::vector<int> counts;
  std::vector<int> starts;
};

Balancer::Balancer(const Cluster& cluster, Index n, const SplitOptions& options)
    : state_(std::make_unique<State>(cluster, n, options)) {}
Balancer::Balancer(Balancer&&) noexcept = default;
Balancer& Balancer::operator=(Balancer&&) noexcept = default;
Balancer::~Balancer() = default;

Balancer::State& Balancer::state() const {
  if (!state_) detail::reject("this Balancer was moved from");
  return *state_;
}

const Cluster& Balancer::cluster() const { return state().cluster; }
const RunReport& Balancer::report() const { return state().report; }
std::vector<double> Balancer::weights() const { return state().model.weights(); }

Split Balancer::split() const {
  return state().plan.split([&](std::size_t i) { return state().model.ranges()[i]; });
}

void Balancer::learn(const std::function<RunReport()>& run) {
  State& self = state();
  detail::Turn turn = self.cluster.state().turn("a Balancer's run");
  RunReport mine;
  turn.attempt([&] { mine = run(); });
  self.agree(turn);
  std::vector<double> seconds(self.model.ranges().size(), 0.0);
  for (std::size_t i = 0; i < mine.devices.size(); ++i)
    seconds[self.plan.mine[i].second] = mine.devices[i].busySeconds;
  detail::checkMpi(MPI_Allgatherv(MPI_IN_PLACE, 0, MPI_DOUBLE, seconds.data(), self.counts.data(),
                                  self.starts.data(), MPI_DOUBLE, self.cluster.state().all.handle),
                   "gathering times");
  self.model.observe(seconds);
  self.report = std::move(mine);
}

bool Balancer::rebalance() {
  detail::ClusterState& cluster = state().cluster.state();
  detail::BalanceModel& model = state().model;
  const detail::Turn turn = cluster.turn("rebalance");
  state().agree(turn);
  const std::vector<Range> before = model.ranges();
  model.rebalance();
  // On unlike CPUs the model's logarithms may differ in their last bit. The least of the ranks' boundaries
  // keep to the granularity and the capacities, as each rank's do.
  std::vector<Index> ends(before.size());
  std::ranges::transform(model.ranges(), ends.begin(), &Range::end);
  detail::checkMpi(MPI_Allreduce(MPI_IN_PLACE, ends.data(), static_cast<int>(ends.size()), MPI_INT64_T,
                                 MPI_MIN, cluster.all.handle),
                   "agreeing on a split");
  model.adopt(detail::rangesFrom(ends));
  return model.ranges() != before;
}

}  // namespace gpuctx::mpi
