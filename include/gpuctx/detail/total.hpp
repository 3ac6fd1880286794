#pragma once

#include <optional>
#include <utility>
#include <vector>

namespace gpuctx::detail {

/// The sum of the terms that are there, in order; `T{}` for none.
template <class T>
T total(std::vector<std::optional<T>>& terms) {
  std::optional<T> result;
  for (std::optional<T>& term : terms) {
    if (term) result.emplace(result ? T(std::move(*result) + std::move(*term)) : std::move(*term));
  }
  return result ? std::move(*result) : T{};
}

}  // namespace gpuctx::detail
