#pragma once

#include <gpuctx/error.hpp>

#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

namespace gpuctx::test {

using Catch::Matchers::ContainsSubstring;

/// The Error that `action` must throw.
Error errorOf(const auto& action) {
  try {
    action();
  } catch (const Error& error) {
    return error;
  }
  FAIL("no gpuctx::Error was thrown");
  return Error("");
}

}  // namespace gpuctx::test

/// Checks that an expression throws a gpuctx::Error whose message holds `text`.
#define CHECK_REJECTED(text, ...)                                                   \
  CHECK_THAT(gpuctx::test::errorOf([&] { static_cast<void>(__VA_ARGS__); }).what(), \
             Catch::Matchers::ContainsSubstring(text))
