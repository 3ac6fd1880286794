#pragma once

#include <gpuctx/buffer.hpp>
#include <gpuctx/context.hpp>
#include <gpuctx/detail/streamed.hpp>

#include <array>
#include <ranges>
#include <tuple>
#include <utility>
#include <vector>

namespace gpuctx {

/// Marks a host array that `streamThrough` uploads, with `perItem` elements per item. The body receives a
/// `const T*`.
///
/// The result refers to an lvalue, which must outlive it, or takes ownership of a temporary container.
template <detail::Elements Values>
auto input(Values&& values, Index perItem = 1) {
  return detail::StreamedAs<const std::ranges::range_value_t<Values>>(std::forward<Values>(values), perItem,
                                                                      true);
}
/// Like `input`, for an array that is only downloaded. The body receives a `T*` and must write every element
/// of its chunk.
template <detail::Elements Values>
auto output(Values&& values, Index perItem = 1) {
  return detail::StreamedAs<std::ranges::range_value_t<Values>>(std::forward<Values>(values), perItem, false);
}
/// Like `input`, for an array that is uploaded and then downloaded again. The body receives a `T*`.
template <detail::Elements Values>
auto inPlace(Values&& values, Index perItem = 1) {
  return detail::StreamedAs<std::ranges::range_value_t<Values>>(std::forward<Values>(values), perItem, true);
}

/// Limits the memory of `streamThrough`, and controls its chunks.
struct StreamOptions {
  /// The maximum device memory to use on each device; 0 sets no limit of your own. In any case the call uses
  /// at most 64 MiB, or four times `LoopOptions::granularity` items if those are larger and fit.
  std::size_t budgetBytes = 0;
  /// As for `GpuContext::parallelFor`. An item counts as finished once its outputs are in host memory.
  LoopOptions loop = {};
};

/// Streams n items of host arrays through a body on all active devices, and blocks until the outputs are in
/// host memory. The arrays may be pageable or pinned, and may be larger than device memory.
///
///     streamThrough(n, std::tuple{input(x), output(y)},
///                   [](Device& device, Range chunk, const float* x, float* y) {
///                     kernel<<<blocks, threads, 0, device.stream()>>>(chunk.size(), x, y);
///                   });
///
/// The body receives device pointers to the first elements of its chunk. Devices are locked, chunks are
/// assigned and the body is called as in `GpuContext::parallelFor`. Uploads and downloads of other chunks
/// overlap with the body's work, unless the body waits for the GPU.
///
/// An output may be exactly the same array as an input. Any other overlap with an output throws an Error.
template <class... Ts, std::invocable<Device&, Range, Ts*...> F>
RunReport streamThrough(Index n, const std::tuple<detail::StreamedAs<Ts>...>& arrays,
                        const StreamOptions& options, const F& body) {
  constexpr std::size_t count = sizeof...(Ts);
  static_assert(count > 0, "with no arrays to stream, call parallelFor");
  std::vector<void*> onDevice(count * GpuContext::instance().deviceCount());
  return [&]<std::size_t... i>(std::index_sequence<i...>) {
    const auto typedBody = [&](Device& device, Range chunk) {
      detail::callChecked(body, device, chunk, static_cast<Ts*>(onDevice[device.id() * count + i])...);
    };
    return detail::streamThrough(n, std::array<detail::Streamed, count>{std::get<i>(arrays)...}, options,
                                 detail::BodyRef(typedBody), onDevice);
  }(std::make_index_sequence<count>());
}

/// The same with default options.
template <class... Ts, std::invocable<Device&, Range, Ts*...> F>
RunReport streamThrough(Index n, const std::tuple<detail::StreamedAs<Ts>...>& arrays, const F& body) {
  return streamThrough(n, arrays, StreamOptions{}, body);
}

}  // namespace gpuctx
