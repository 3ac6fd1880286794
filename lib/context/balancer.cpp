#include <gpuctx/balancer.hpp>
#include <gpuctx/detail/rank.hpp>

#include "context/device_weights.hpp"
#include "core/errors.hpp"
#include "split/balance_model.hpp"

namespace gpuctx {
namespace {

SplitOptions resolved(SplitOptions options, const detail::DeviceWeights& active) {
  options.weights = active.weights;
  options.capacities = active.capacities;
  return options;
}

}  // namespace

struct Balancer::State {
  State(detail::ContextState& context, Index n, const SplitOptions& options)
      : active(context, context.selected(), n, options), model(n, resolved(options, active)) {}

  detail::DeviceWeights active;
  detail::BalanceModel model;
  RunReport report;
};

Balancer::Balancer(Index n, const SplitOptions& options)
    : state_(std::make_unique<State>(detail::ContextState::instance(), n, options)) {}
Balancer::Balancer(Balancer&&) noexcept = default;
Balancer& Balancer::operator=(Balancer&&) noexcept = default;
Balancer::~Balancer() = default;

Balancer::State& Balancer::state() const {
  if (!state_) detail::throwInvalid("this Balancer was moved from");
  return *state_;
}

Split Balancer::split() const { return state().active.split(state().model.ranges()); }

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
