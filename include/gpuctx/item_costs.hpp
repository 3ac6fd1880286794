#pragma once

#include <gpuctx/detail/keep_alive.hpp>

#include <concepts>
#include <initializer_list>
#include <span>
#include <vector>

namespace gpuctx {

/// The relative cost of each item, for `SplitOptions::costs`: a view of a vector, an array or a span in host
/// memory.
class ItemCosts : public std::span<const double> {
 public:
  /// No costs, which means that all items cost the same.
  ItemCosts() = default;
  /// Views the values from `first` on, which must outlive the view. `end` is an iterator or a count.
  template <std::contiguous_iterator First, class End>
  ItemCosts(First first, End end) : std::span<const double>(first, end) {}
  /// Stores a copy of the list.
  ItemCosts(std::initializer_list<double> costs) : ItemCosts(std::vector(costs)) {}

  /// Views an lvalue, which must outlive the view. A temporary container is moved in instead, and is kept
  /// until the last copy of the view is destroyed.
  template <class Values>
    requires(!std::same_as<std::remove_cvref_t<Values>, ItemCosts> &&
             std::constructible_from<std::span<const double>, Values&>)
  ItemCosts(Values&& costs) {
    std::span<const double>::operator=(
        std::span<const double>(detail::keepAlive(std::forward<Values>(costs), owner_)));
  }

 private:
  std::shared_ptr<const void> owner_;
};

}  // namespace gpuctx
