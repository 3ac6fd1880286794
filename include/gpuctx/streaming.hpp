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

/// The arrays of `streamThrough`, each with `perItem` elements for every item. They borrow the values, or
/// take over a temporary. The body gets a `const T*` for an input and a `T*` for the others, and must write
/// all of an output's elements.
template <detail::Elements Values>
auto input(Values&& values, Index perItem = 1) {
  return detail::StreamedAs<const std::ranges::range_value_t<Values>>(std::forward<Values>(values), perItem,
                                                                      true);
}
template <detail::Elements Values>
auto output(Values&& values, Index perItem = 1) {
  return detail::StreamedAs<std::ranges::range_value_t<Values>>(std::forward<Values>(values), perItem, false);
}
template <detail::Elements Values>
auto inPlace(Values&& values, Index perItem = 1) {
  return detail::StreamedAs<std::ranges::range_value_t<Values>>(std::forward<Values>(values), perItem, true);
}

struct StreamOptions {
  /// The most memory to use on each device. It takes no more than 64 MiB anyway, or four granules if those
  /// are larger and fit. 0 means no other limit.
  std::size_t budgetBytes = 0;
  /// As for `parallelFor`. An item counts as done once its outputs are in host memory.
  LoopOptions loop = {};
};

/// Pushes n items of host arrays, pageable or pinned and of any size, through a body on all active devices:
///
///     streamThrough(n, std::tuple{input(x), output(y)}, [](Device& device, Range chunk, const float* x,
///     float* y) {
///       kernel<<<blocks, threads, 0, device.stream()>>>(chunk.size(), x, y);
///     });
///
/// The pointers are to the chunk's first elements in the device's memory. Chunks are dealt, and the body is
/// called, as in `parallelFor`; meanwhile other chunks travel both ways, unless the body waits for the GPU.
/// An output may be the very same array as an input. Any other overlap with an output is an Error.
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

template <class... Ts, std::invocable<Device&, Range, Ts*...> F>
RunReport streamThrough(Index n, const std::tuple<detail::StreamedAs<Ts>...>& arrays, const F& body) {
  return streamThrough(n, arrays, StreamOptions{}, body);
}

}  // namespace gpuctx
