#pragma once

#include <optional>
#include <utility>
#include <vector>

namespace gpuctx::detail {

/// Adds the non-empty terms in order. Returns `T{}` if there are none.
template <class T>
T total(std::vector<std::optional<T>>& terms) {
  std::optional<T> result;
  for (std::optional<T>& term : terms) {
    if (term) result.emplace(result ? T(std::move(*result) + std::move(*term)) : std::move(*term));
  }
  return result ? std::move(*result) : T{};
}

}  // namespace gpuctx::detail
