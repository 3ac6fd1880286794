// What a source may use besides NVRTC's built-in functions. Each compilation that reads libcu++ takes half a
// second, so the sources here are few and long.

#include <gpuctx/jit.hpp>

#include <catch2/generators/catch_generators.hpp>

#include <algorithm>
#include <cmath>
#include <complex>
#include <numbers>
#include <tuple>

#include "support/files.hpp"
#include "support/gpus.hpp"

using namespace gpuctx;
using namespace gpuctx::test;

namespace {

std::string warningsOf(const std::string& source, const std::vector<std::string>& flags = {}) {
  return jit::Module::fromSource(source, {.flags = flags, .cacheBytes = 0}).compile(hopper);
}

const auto none = Catch::Matchers::Equals("");

/// An expression as text, and its value on the host.
#define ON_HOST(...) std::pair<std::string, double>(#__VA_ARGS__, __VA_ARGS__)

/// A kernel that stores the value of each expression, and the values that it must store for x = 0.75.
struct Values {
  Values() {
    const double x = 0.75;
    const std::complex z(x, 2.0);
    std::string statements;
    for (const auto& [expression, value] :
         {ON_HOST(M_SQRT2 * std::log1p(x)),
          ON_HOST(sqrt(2) + pow(2, 3) + std::pow(0.5F, x) + std::ldexp(3, 2)),
          ON_HOST(std::hypot(x, 2.0, 3.0)), ON_HOST(std::lerp(1.0, 3.0, x)),
          ON_HOST(std::isnormal(x) + 2 * std::isnormal(1e-310)), ON_HOST(std::fpclassify(x - x) == FP_ZERO),
          ON_HOST(std::isless(x, HUGE_VAL) + 2 * std::isunordered(x, NAN)),
          ON_HOST(std::abs(-x) + std::abs(z)), ON_HOST(std::imag(std::exp(z) * std::pow(z, 2.0))),
          ON_HOST(std::clamp(x, 0.0, 0.5) + std::max({1, 3, 2})), ON_HOST(std::numbers::pi * x),
          ON_HOST(std::get<1>(std::make_tuple(1, x))),
          ON_HOST(std::numeric_limits<float>::epsilon() * uint{3})}) {
      statements += "*out++ = " + expression + ";\n";
      expected.push_back(value);
    }
    source = R"(
      #include <algorithm>
      #include <cmath>
      #include <complex>
      #include <numbers>
      #include <tuple>
      __global__ void values(double x, double* out) {
        const std::complex<double> z(x, 2.0);
    )" + statements +
             "}";
  }

  std::string source;
  std::vector<double> expected;
};

}  // namespace

TEST_CASE("kernels written for nvcc find the headers that they include", "[jit]") {
  std::string source;
  for (const char* header : {"algorithm",
                             "array",
                             "assert.h",
                             "bit",
                             "cfloat",
                             "climits",
                             "cmath",
                             "complex",
                             "concepts",
                             "cooperative_groups.h",
                             "cstddef",
                             "cstdint",
                             "cstdio",
                             "cstdlib",
                             "cstring",
                             "cuComplex.h",
                             "cuda.h",
                             "cuda/std/cmath",
                             "cuda_fp16.h",
                             "cuda_runtime.h",
                             "cufft.h",
                             "device_launch_parameters.h",
                             "float.h",
                             "functional",
                             "iostream",
                             "iterator",
                             "limits",
                             "math.h",
                             "numbers",
                             "numeric",
                             "optional",
                             "span",
                             "stdint.h",
                             "stdio.h",
                             "string",
                             "string.h",
                             "thrust/complex.h",
                             "tuple",
                             "type_traits",
                             "utility",
                             "vector"})
    source += "#include <" + std::string(header) + ">\n";
  source += R"(
    struct Pair { int a, b; };
    template <> struct std::numeric_limits<Pair> { static constexpr int digits = 62; };
    static_assert(std::numeric_limits<Pair>::digits == 2 * std::numeric_limits<int>::digits);
    static_assert(CUDA_VERSION >= 12060 && sizeof(CUtensorMap) == 128 && offsetof(Pair, b) == 4);
    static_assert(INFINITY > FLT_MAX && DBL_DIG == 15 && std::numbers::sqrt2 == M_SQRT2);
    static_assert(std::numeric_limits<double>::infinity() == INFINITY);
    static_assert(alignof(thrust::complex<float>) == 8 && sizeof(cufftDoubleComplex) == 16);
    static_assert(std::is_same_v<decltype(std::log1p(1.0F)), float> && std::integral<std::uint_fast8_t>);
    void print(std::ostream& out, const std::vector<float>& values, const std::string& title);

    __global__ void k(thrust::complex<float>* z, cufftComplex* c, __half* h, CUtexObject image,
                      std::size_t n) {
      assert(n < INT32_MAX);
      std::array<float, 2> both{cuCabsf(*c), __half2float(*h) + tex2D<float>(image, 0, 0)};
      std::memcpy(c, both.data(), sizeof both);
      std::swap(both[0], both[1]);
      const auto [a, b] = std::make_tuple(std::get<0>(both), std::accumulate(both.begin(), both.end(), 0.0F));
      *z = thrust::exp(*z * 2.0) + std::min(a, b);
      std::printf("%u", cooperative_groups::this_thread_block().thread_rank());
    }

    using namespace std;
    __global__ void unqualified(complex<float>* z, float* x) {
      *x = abs(sqrt(*z) + pow(*z, 2.0F) * 1.0if) + abs(*x) + sqrt(*x) + pow(*x, 2) +
           min(*x, 1.0F) + max(1, 2) + isnan(*x);
    })";
  CHECK_THAT(warningsOf(source, {"-std=c++20"}), none);
  CHECK_THAT(warningsOf(Values().source), none);
}

TEST_CASE("names that nvcc declares implicitly need no include", "[jit]") {
  CHECK_THAT(warningsOf(R"(
    #define T float
    static_assert(sizeof(uint) == 4 && sizeof(ushort) == 2 && sizeof(ulong) == 8 && sizeof(int64_t) == 8);
    static_assert(INT_MAX == std::numeric_limits<int>::max() && std::is_same<std::size_t, size_t>::value);
    static_assert(std::is_same<decltype(sqrt(2) + pow(1.0F, 2.0)), double>::value);
    __global__ void k(T* x) { *x = std::max(std::expm1(*x), HUGE_VALF) + std::abs(*x) + isnormal(*x); })"),
             none);
}

TEST_CASE("the constants of <math.h> have the host's values", "[jit]") {
  std::ostringstream source;
  for (const auto& [name, value] :
       {ON_HOST(M_E), ON_HOST(M_LOG2E), ON_HOST(M_LOG10E), ON_HOST(M_LN2), ON_HOST(M_LN10), ON_HOST(M_PI),
        ON_HOST(M_PI_2), ON_HOST(M_PI_4), ON_HOST(M_1_PI), ON_HOST(M_2_PI), ON_HOST(M_2_SQRTPI),
        ON_HOST(M_SQRT2), ON_HOST(M_SQRT1_2)})
    source << "static_assert(" << name << " == " << std::hexfloat << value << ");\n";
  CHECK_THAT(warningsOf(source.str()), none);
}

TEST_CASE("a source may define a name that nvcc declares implicitly", "[jit]") {
  CHECK_THAT(warningsOf(R"(
    #include <stdlib.h>
    using namespace std;
    typedef unsigned short uint;
    typedef unsigned long uint64_t;
    typedef unsigned char byte;
    #define M_PI 3
    constexpr int M_E = 2;
    namespace std { template <class A, class B> struct is_same {}; }
    static_assert(sizeof(uint) + sizeof(byte) == M_PI && M_E > M_SQRT2 && sizeof(ulong) == 8);)"),
             none);
}

TEST_CASE("host prototypes and functions with no execution space compile", "[jit]") {
  const std::string source = R"(
    extern "C" void launch(float* x, cudaStream_t stream);
    __host__ void save(FILE* file);
    constexpr int square(int n) { return n * n; }
    struct Box { int side; int area() const { return square(side); } };
    __global__ void k(Box box, int* x) { *x = box.area() + square(3); })";
  CHECK_THAT(warningsOf(source), none);
  CHECK_THAT(warningsOf(source, {"-default-device"}), none);
}

TEST_CASE("a source with host code gets a message that says so, and how to fix it", "[jit]") {
  const std::string kernel = "#include <iostream>\n#include <vector>\n__global__ void k(float*) {}\n";
  const std::string host = GENERATE(
      "void launch(float* x) { k<<<1, 32>>>(x); }", "__host__ void start(float** x) { cudaMalloc(x, 4); }",
      "int main() { std::cout << 1; }", "int size() { return std::vector<float>(3).size(); }");
  CHECK_REJECTED("has host code", warningsOf(kernel + host));
  CHECK_THAT(warningsOf(kernel + "#ifndef __CUDACC_RTC__\n" + host + "\n#endif"), none);
}

TEST_CASE("the log of a failed compilation contains only the source's own errors", "[jit]") {
  const std::string message =
      errorOf([] { warningsOf("void f();\n__global__ void k(uint* x) { *x = missing * M_E; }"); }).what();
  CHECK_THAT(message, ContainsSubstring("<source>(2): error: identifier \"missing\"") &&
                          ContainsSubstring("1 error detected") && !ContainsSubstring("host code"));
}

TEST_CASE("the standard library gives a kernel the values that it gives the host", "[launch]") {
  Device& device = lastDevice();
  const Values values;
  const DeviceBuffer<double> out(device, std::ssize(values.expected));
  jit::Module::fromSource(values.source, {.cacheBytes = 0})
      .kernel("values")(device, LaunchSize{1, 1}, 0.75, out.data());
  const std::vector<double> found = out.toVector();
  for (std::size_t i = 0; i < found.size(); ++i) {
    INFO("expression " << i);
    CHECK(std::abs(found[i] - values.expected[i]) <= 1e-12 * std::abs(values.expected[i]));
  }
}
