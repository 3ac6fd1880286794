#include <gpuctx/balancer.hpp>

#include "context/plan.hpp"
#include "device/process.hpp"
#include "split/balance_model.hpp"

namespace gpuctx {
namespace {

SplitOptions resolved(SplitOptions options, const detail::Plan& plan) {
  options.weights.assign(plan.weights.begin(), plan.weights.end());
  options.capacities = plan.capacities;
  return options;
}

}  // namespace

struct Balancer::State {
  State(Index n, const SplitOptions& options) : plan(n, options), model(n, resolved(options, plan)) {}

  detail::Plan plan;
  detail::BalanceModel model;
  RunReport report;
};

Balancer::Balancer(Index n, const SplitOptions& options) : state_(std::make_unique<State>(n, options)) {}
Balancer::Balancer(Balancer&&) noexcept = default;
Balancer& Balancer::operator=(Balancer&&) noexcept = default;
Balancer::~Balancer() = default;

Split Balancer::split() const {
  return state_->plan.split([&](std::size_t i) { return state_->model.ranges()[i]; });
}

void Balancer::learn(RunReport report) {
  std::vector<double> seconds(report.devices.size());
  std::ranges::transform(report.devices, seconds.begin(), &DeviceReport::busySeconds);
  state_->model.observe(seconds);
  state_->report = std::move(report);
}

bool Balancer::rebalance() {
  detail::requireOutsideBody("rebalance");
  return state_->model.rebalance();
}

const RunReport& Balancer::report() const { return state_->report; }
std::vector<double> Balancer::weights() const { return state_->model.weights(); }

}  // namespace gpuctx
