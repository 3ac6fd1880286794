#pragma once

#include <gpuctx/balancer.hpp>
#include <gpuctx/buffer.hpp>
#include <gpuctx/check.hpp>
#include <gpuctx/context.hpp>
#include <gpuctx/copy.hpp>
#include <gpuctx/per_device.hpp>
#include <gpuctx/progress_bar.hpp>
#include <gpuctx/replicated_array.hpp>
#include <gpuctx/spread_array.hpp>
#include <gpuctx/streaming.hpp>
