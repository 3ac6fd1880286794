#include <gpuctx/balancer.hpp>

#include "context/device_weights.hpp"
#include "core/errors.hpp"
#include "split/balance_model.hpp"
#include "thread/process.hpp"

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

Balancer::State& Balancer::state() const {
  if (!state_) detail::throwInvalid("this Balancer was moved from");
  return *state_;
}

Split Balancer::split() const {
  return state().plan.split([&](std::size_t i) { return state().model.ranges()[i]; });
}

void Balancer::learn(RunReport report) {
  std::vector<double> seconds(report.devices.size());
  std::ranges::transform(report.devices, seconds.begin(), &DeviceReport::busySeconds);
  state().model.observe(seconds);
  state().report = std::move(report);
}

bool Balancer::rebalance() {
  detail::requireOutsideBody("rebalance");
  return state().model.rebalance();
}

const RunReport& Balancer::report() const { return state().report; }
std::vector<double> Balancer::weights() const { return state().model.weights(); }

}  // namespace gpuctx
