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
      starts.push_back(offers.firstDevice(rank) + rank);
      counts.push_back(offers.firstDevice(rank + 1) - offers.firstDevice(rank) + 1);
    }
  }

  Cluster cluster;
  detail::GlobalPlan plan;
  detail::BalanceModel model;
  RunReport report;
  /// After a run each rank sends the time of each of its devices, and then whether it failed.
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
  auto& [cluster, plan, model, report, counts, starts] = state();
  const detail::Communicator& all = cluster.state().all;
  detail::Turn turn = cluster.state().turn("run");
  RunReport mine;
  turn.attempt([&] { mine = run(); });

  std::vector<double> sent(starts.back() + counts.back(), 0.0);
  for (std::size_t i = 0; i < mine.devices.size(); ++i)
    sent[plan.mine[i].second + all.rank] = mine.devices[i].busySeconds;
  sent[starts[all.rank] + counts[all.rank] - 1] = turn.hasFailed() ? 1 : 0;
  detail::checkMpi(MPI_Allgatherv(MPI_IN_PLACE, 0, MPI_DOUBLE, sent.data(), counts.data(), starts.data(),
                                  MPI_DOUBLE, all.handle),
                   "gathering times");
  std::vector<double> seconds;
  seconds.reserve(sent.size());
  for (int rank = 0; rank < all.size; ++rank) {
    const auto flag = sent.begin() + starts[rank] + counts[rank] - 1;
    if (*flag != 0) turn.throwFailureOf(rank);
    seconds.insert(seconds.end(), sent.begin() + starts[rank], flag);
  }
  model.observe(seconds);
  report = std::move(mine);
}

bool Balancer::rebalance() {
  detail::ClusterState& cluster = state().cluster.state();
  detail::BalanceModel& model = state().model;
  const detail::Turn turn = cluster.turn("rebalance");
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
