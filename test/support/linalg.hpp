#pragma once

#include <gpuctx/linalg.hpp>

#include <catch2/catch_template_test_macros.hpp>

#include "support/data.hpp"

/// A test that runs for each of the four types.
#define SCALAR_TEST_CASE(name, tags) \
  TEMPLATE_TEST_CASE(name, tags, float, double, std::complex<float>, std::complex<double>)

namespace gpuctx::test {

/// More precise than any type under test.
using Exact = std::complex<long double>;
using Exacts = std::vector<Exact>;

template <class T>
Exacts exact(const std::vector<T>& values) {
  return Exacts(values.begin(), values.end());
}

template <class T>
const T notANumber = std::numeric_limits<RealOf<T>>::quiet_NaN();

/// Has an imaginary part if T has one.
template <class T>
T factor(double real) {
  return detail::as<T>({real, 0.5});
}

/// Returns true if each value is within the rounding error of a sum of this many terms of magnitude 1.
template <class T>
bool isClose(const std::vector<T>& values, const Exacts& expected, Index terms) {
  const long double tolerance = 4.0L * (terms + 4) * std::numeric_limits<RealOf<T>>::epsilon();
  return std::ranges::equal(
      values, expected, [&](T value, Exact wanted) { return std::abs(Exact(value) - wanted) <= tolerance; });
}

/// Checks y = alpha A x + beta y on host and spread vectors, where `product` is the exact A x.
template <class T>
void checkProducts(ResidentMatrix<T>& matrix, const std::function<Exacts(const Exacts&)>& product,
                   Index terms) {
  const auto x = randomValues<T>(matrix.columns(), 11);
  const Exacts ax = product(exact(x));
  SpreadArray<T> spreadX(matrix.columnSplit(), {.halo = 1});
  SpreadArray<T> spreadY(matrix.rowSplit());
  for (const auto& [alpha, beta] :
       {std::pair{T(1), T(0)}, {factor<T>(-0.5), factor<T>(0.75)}, {T(0), T(2)}}) {
    auto y = randomValues<T>(matrix.rows(), 12);
    Exacts expected;
    for (std::size_t i = 0; i < y.size(); ++i)
      expected.push_back(Exact(alpha) * ax[i] + Exact(beta) * Exact(y[i]));
    if (beta == T(0)) std::ranges::fill(y, notANumber<T>);
    spreadX.scatter(x);
    spreadY.scatter(y);
    matrix.multiply(alpha, spreadX, beta, spreadY);
    axpby(0, spreadX, 0, spreadX);  // must wait for all that read x
    REQUIRE(isClose(spreadY.toVector(), expected, terms));
    matrix.multiply(alpha, x, beta, y);
    REQUIRE(isClose(y, expected, terms));
  }
}

}  // namespace gpuctx::test
