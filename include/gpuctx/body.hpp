#pragma once

#include <gpuctx/check.hpp>
#include <gpuctx/device.hpp>
#include <gpuctx/range.hpp>

#include <concepts>

namespace gpuctx {

/// The work for one range of items on one device: anything that can be called as `void(Device&, Range)`.
///
/// Several threads call the same object concurrently, so it must be callable through a const reference. While
/// a body runs, its device is current and the device's handles have their default settings. The body enqueues
/// its work on `device.stream()` and does not have to wait for it. On a slice, and with per-thread default
/// streams, work that it enqueues on the default stream is not ordered with `device.stream()`.
///
/// If the body returns an enumeration, such as a CUDA or cuBLAS status, the value is passed to `check`.
template <class F>
concept Body = std::invocable<const F&, Device&, Range>;

/// A Body whose results can be added up. A body that returns a status does not qualify: pass the status to
/// `check`, and return the value to add.
template <class F, class Result = std::decay_t<std::invoke_result_t<const F&, Device&, Range>>>
concept SumBody = Body<F> && (!std::is_enum_v<Result> || requires(Result term) {
                    { term + term } -> std::same_as<Result>;
                  });

}  // namespace gpuctx
