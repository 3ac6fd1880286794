#pragma once

#include <gpuctx/check.hpp>
#include <gpuctx/device.hpp>
#include <gpuctx/range.hpp>

#include <concepts>

namespace gpuctx {

/// The work for one range on one device: anything callable as `void(Device&, Range)` through a const
/// reference, since several threads call the one object. While it runs the device is current and its handles
/// have their defaults. It queues its work on `device.stream()`, and need not wait for it. On a slice, and
/// with per-thread default streams, work that it puts on the default stream is not ordered with that stream.
/// If it returns an enumeration, as of CUDA or cuBLAS, that goes to `check`.
template <class F>
concept Body = std::invocable<const F&, Device&, Range>;

/// A Body whose results can be added. A status cannot: pass it to `check`, and return the value.
template <class F, class Result = std::decay_t<std::invoke_result_t<const F&, Device&, Range>>>
concept SumBody = Body<F> && (!std::is_enum_v<Result> || requires(Result term) {
                    { term + term } -> std::same_as<Result>;
                  });

}  // namespace gpuctx
