#pragma once

#include <gpuctx/copy.hpp>
#include <gpuctx/detail/body_ref.hpp>
#include <gpuctx/detail/keep_alive.hpp>
#include <gpuctx/report.hpp>

#include <memory>
#include <ranges>
#include <span>

namespace gpuctx {
struct StreamOptions;
}

namespace gpuctx::detail {

/// A type-erased host array that `streamThrough` uploads, downloads or both.
struct Streamed {
  const void* data;
  std::size_t count;
  std::size_t elementBytes;
  Index perItem;
  bool isRead;
  bool isWritten;
};

/// A Streamed array that remembers the pointer type for the body, and owns the values if they were a
/// temporary.
template <class T>
struct StreamedAs : Streamed {
  template <class Values>
  StreamedAs(Values&& given, Index elementsPerItem, bool read)
      : Streamed{nullptr, 0, sizeof(T), elementsPerItem, read, !std::is_const_v<T>} {
    const std::span<T> values(keepAlive(std::forward<Values>(given), owner));
    data = values.data();
    count = values.size();
  }

  std::shared_ptr<const void> owner;
};

template <class Values>
concept Elements = std::ranges::contiguous_range<Values> && Element<std::ranges::range_value_t<Values>>;

/// Before each call of the body, sets `onDevice[device.id() * arrays.size() + i]` to the device pointer for
/// array i.
GPUCTX_API RunReport streamThrough(Index n, std::span<const Streamed> arrays, const StreamOptions& options,
                                   const BodyRef& body, std::span<void*> onDevice);

}  // namespace gpuctx::detail
