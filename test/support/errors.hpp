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

inline void checkError(const Error& error, Error::Kind kind, const std::string& text) {
  CHECK_THAT(error.what(), ContainsSubstring(text));
  CHECK(error.kind() == kind);
}

}  // namespace gpuctx::test

/// Checks that an expression throws a gpuctx::Error of this kind, whose message contains `text`.
#define CHECK_FAILS(kind, text, ...)                                                         \
  do {                                                                                       \
    INFO(#__VA_ARGS__);                                                                      \
    gpuctx::test::checkError(gpuctx::test::errorOf([&] { static_cast<void>(__VA_ARGS__); }), \
                             gpuctx::Error::Kind::kind, text);                               \
  } while (false)

/// The same for a caller's mistake.
#define CHECK_REJECTED(text, ...) CHECK_FAILS(badArgument, text, __VA_ARGS__)
