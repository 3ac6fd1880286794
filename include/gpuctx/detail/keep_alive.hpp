#pragma once

#include <gpuctx/export.hpp>

#include <memory>
#include <ranges>
#include <type_traits>
#include <utility>

namespace gpuctx::detail {

/// Returns values that a view can safely point to. An lvalue or a borrowed range is returned as it is. A
/// temporary container is first moved into `owner`.
template <class Values>
auto& keepAlive(Values&& values, std::shared_ptr<const void>& owner) {
  if constexpr (std::is_lvalue_reference_v<Values> || std::ranges::borrowed_range<Values>) {
    // The cast is needed because, since C++23, returning an rvalue reference by name yields an rvalue.
    return static_cast<std::remove_reference_t<Values>&>(values);
  } else {
    auto kept = std::make_shared<std::remove_cv_t<Values>>(std::forward<Values>(values));
    owner = kept;
    return *kept;
  }
}

}  // namespace gpuctx::detail
