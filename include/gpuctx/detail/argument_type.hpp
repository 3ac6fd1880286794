#pragma once

#include <concepts>
#include <cstddef>
#include <type_traits>

namespace gpuctx::detail {

/// The part of a C++ type that can be checked against a compiled kernel's parameters.
struct ArgumentType {
  enum Kind { other, floating, integral };
  /// Distinguishes integers from pointers, which are both `integral`. An unsigned integer is `unknown`,
  /// because the driver API uses it for pointers.
  enum Use { unknown, number, pointer, floatPointer, doublePointer };
  std::size_t bytes;
  Kind kind;
  Use use = unknown;
};

template <class T>
constexpr ArgumentType::Use useOf() {
  using Target = std::remove_cv_t<std::remove_pointer_t<T>>;
  if (!std::is_pointer_v<T>) return std::signed_integral<T> ? ArgumentType::number : ArgumentType::unknown;
  if (std::same_as<Target, float>) return ArgumentType::floatPointer;
  return std::same_as<Target, double> ? ArgumentType::doublePointer : ArgumentType::pointer;
}

template <class T>
constexpr ArgumentType argumentType{sizeof(T),  // NOLINT(bugprone-sizeof-expression)
                                    std::is_floating_point_v<T> ? ArgumentType::floating
                                    : std::is_scalar_v<T>       ? ArgumentType::integral
                                                                : ArgumentType::other,
                                    useOf<T>()};

}  // namespace gpuctx::detail
