#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace gpuctx::detail {

/// A replacement for a host header, which NVRTC lacks. It uses NVRTC's built-in functions and libcu++.
struct HeaderShim {
  std::string name;
  std::string text;
  /// The names that nvcc declares even if the header is not included, separated by spaces.
  std::string implicitNames = {};
};

const std::vector<HeaderShim>& headerShims();

/// The functions of <cmath> whose parameters are all real numbers.
inline constexpr std::string_view realFunctions =
    "acos acosh asin asinh atan atan2 atanh cbrt ceil copysign cos cosh erf erfc exp exp2 expm1 fabs fdim "
    "floor fma fmax fmin fmod hypot ilogb lgamma llrint llround log log10 log1p log2 logb lrint lround "
    "nearbyint nextafter pow remainder rint round sin sinh sqrt tan tanh tgamma trunc";
/// More such functions, which have no variant with the suffix f.
inline constexpr std::string_view classifiers = "isfinite isinf isnan signbit";

/// Splits a list at whitespace.
std::vector<std::string> splitWords(std::string_view list);

}  // namespace gpuctx::detail
