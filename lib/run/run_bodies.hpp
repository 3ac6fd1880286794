#pragma once

#include <gpuctx/report.hpp>

#include "run/job.hpp"

// Calling a body on a fixed split. The devices of the parts must be in the scope.

namespace gpuctx::detail {

/// Once for each part, concurrently, and waits. A report gets a line for each part, and the seconds.
void runBodies(const DeviceScope& scope, std::span<const Part> parts, const BodyRef& body,
               RunReport* report = nullptr);

/// Once for each part, in order on this thread, and does not wait.
void enqueueBodies(const DeviceScope& scope, std::span<const Part> parts, const BodyRef& body);

/// Sets the efficiency of a report. `devices` includes those of its lines.
void setEfficiency(RunReport& report, std::span<Device* const> devices, Score score);

}  // namespace gpuctx::detail
