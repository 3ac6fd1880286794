#include "run/run_bodies.hpp"

#include <algorithm>

namespace gpuctx::detail {

void runBodies(const DeviceScope& scope, std::span<const Part> parts, const BodyRef& body,
               RunReport* report) {
  Job job(body);
  const double seconds = job.run(scope, parts, [&](std::size_t i) {
    const auto [device, range] = parts[i];
    if (!report) return job.callBody(*device, range);
    auto& events = ScopeEvents::of(*device).timing;
    events[0].record(StreamRef::mainOf(*device));
    job.callBody(*device, range);
    events[1].record(StreamRef::mainOf(*device));
  });
  if (!report) return;
  for (const auto [device, range] : parts) {
    const DeviceGuard guard(*device);
    const auto& events = ScopeEvents::of(*device).timing;
    report->devices.push_back({device->id(), range.size(), 1, events[1].secondsSince(events[0])});
  }
  report->seconds = seconds;
}

void enqueueBodies(const DeviceScope& scope, std::span<const Part> parts, const BodyRef& body) {
  const Job job(body);
  const auto callAll = [&] {
    for (const Part& part : parts) job.callBody(*part.device, part.range);
  };
  scope.enqueue(std::cref(callAll));
}

void setEfficiency(RunReport& report, std::span<Device* const> devices, Score score) {
  double busy = 0;
  double available = 0;
  for (const DeviceReport& line : report.devices) {
    const double weight = (*std::ranges::find(devices, line.device, &Device::id))->score(score);
    busy += weight * line.busySeconds;
    available += weight * report.seconds;
  }
  report.efficiency = available > 0 ? std::min(1.0, busy / available) : 0;
}

}  // namespace gpuctx::detail
