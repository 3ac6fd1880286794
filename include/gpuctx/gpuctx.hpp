#pragma once

#include <gpuctx/balancer.hpp>
#include <gpuctx/check.hpp>
#include <gpuctx/context.hpp>
#include <gpuctx/per_device.hpp>
#include <gpuctx/progress_bar.hpp>
