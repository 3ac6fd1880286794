#include <gpuctx/cluster_balancer.hpp>

#include "mpi/global_plan.hpp"
#include "split/balance_model.hpp"
#include "split/divide.hpp"

namespace gpuctx::mpi {

using namespace detail;

struct Balancer::State {
  State(Cluster ranks, Index n, GlobalPlan globalPlan)
      : cluster(std::move(ranks)),
        plan(std::move(globalPlan)),
        model(n, plan.options),
        split(plan.localSplit(model.ranges())),
        timesLayout(cluster.state().binding.deviceCounts, sizeof(double)) {}

  void agree(CollectiveCall& call) const { call.agree({{"the Balancer's number", plan.serialNumber}}); }

  Cluster cluster;
  GlobalPlan plan;
  BalanceModel model;
  Split split;
  RunReport report;
  Communicator::Layout timesLayout;
};

Balancer::Balancer(const Cluster& cluster, Index n, const SplitOptions& options)
    : state_(std::make_unique<State>(cluster, n,
                                     GlobalPlan(cluster.state(), "Balancer's constructor", n, options))) {}
Balancer::Balancer(Balancer&&) noexcept = default;
Balancer& Balancer::operator=(Balancer&&) noexcept = default;
Balancer::~Balancer() = default;

Balancer::State& Balancer::state() const {
  if (!state_) throwInvalid("this Balancer was moved from");
  return *state_;
}

const Cluster& Balancer::cluster() const { return state().cluster; }
const RunReport& Balancer::report() const { return state().report; }
std::vector<double> Balancer::weights() const { return state().model.weights(); }
Split Balancer::split() const { return currentSplit(); }
const Split& Balancer::currentSplit() const { return state().split; }

void Balancer::runAndRecord(const std::function<RunReport()>& run) {
  State& self = state();
  ClusterState& cluster = self.cluster.state();
  CollectiveCall call = cluster.beginCall("Balancer::run");
  call.runsUserCode = true;
  RunReport report;
  std::vector<double> seconds;
  call.attempt([&] {
    seconds.resize(self.model.ranges().size());
    report = run();
  });
  self.agree(call);
  for (std::size_t i = 0; i < report.devices.size(); ++i)
    seconds[self.plan.shares[i].globalIndex] = report.devices[i].busySeconds;
  cluster.all.allGather(seconds.data(), self.timesLayout);
  self.model.observe(seconds);
  self.report = std::move(report);
}

bool Balancer::rebalance() {
  State& self = state();
  ClusterState& cluster = self.cluster.state();
  CollectiveCall call = cluster.beginCall("rebalance");
  constexpr Index failed = -1;
  std::vector<Range> previous;
  std::vector<Index> ends;
  call.attempt([&] {
    previous = self.model.ranges();
    ends.resize(previous.size(), failed);
  });
  self.agree(call);
  call.attempt([&] {
    self.model.rebalance();
    std::ranges::transform(self.model.ranges(), ends.begin(), &Range::end);
  });
  // On different CPUs the model's logarithms can differ in the last bit, and so can its result. The minimum
  // of the ranks' boundaries respects the granularity and the capacities, because each rank's boundaries do.
  cluster.all.allReduceMin(ends);
  const bool changed = !std::ranges::equal(previous, ends, {}, &Range::end);
  // The model keeps the old split until every rank has built the new one.
  self.model.adopt(std::move(previous));
  if (!changed) return false;
  std::vector<Range> next;
  Split split;
  if (ends.back() != failed) call.attempt([&] { split = self.plan.localSplit(next = rangesFrom(ends)); });
  call.throwIfAnyFailed();
  self.model.adopt(std::move(next));
  self.split = std::move(split);
  return true;
}

}  // namespace gpuctx::mpi
