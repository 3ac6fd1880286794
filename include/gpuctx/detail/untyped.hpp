#pragma once

#include <gpuctx/range.hpp>

#include <concepts>
#include <cstddef>
#include <ranges>

namespace gpuctx::detail {

/// A contiguous range of signed integers with at least 32 bits.
template <class Values>
concept Indices =
    std::ranges::contiguous_range<Values> && std::signed_integral<std::ranges::range_value_t<Values>> &&
    sizeof(std::ranges::range_value_t<Values>) >= 4;

/// A type-erased, non-owning view of an array.
struct Untyped {
  template <std::ranges::contiguous_range Values>
  explicit Untyped(const Values& values)
      : data(std::ranges::data(values)),
        size(std::ranges::ssize(values)),
        elementBytes(sizeof(std::ranges::range_value_t<Values>)) {}

  const void* data;
  Index size;
  std::size_t elementBytes;
};

}  // namespace gpuctx::detail
