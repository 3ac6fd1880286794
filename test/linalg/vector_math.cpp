#include "support/linalg.hpp"

using namespace gpuctx;
using namespace gpuctx::test;

SCALAR_TEST_CASE("vector arithmetic is right with plain scalars and with those on the devices",
                 "[any][peers]") {
  using T = TestType;
  allGpus();
  std::minstd_rand random(sizeof(T));
  for (const Index items : {1, 1501}) {
    const Split split = randomSplit({3, 3 + items}, random);
    const Index n = 2 * items;
    SpreadArray<T> x(split, {.perItem = 2, .halo = 1});
    SpreadArray<T> y(split, {.perItem = 2});
    x.scatter(randomValues<T>(n, 1));
    y.scatter(randomValues<T>(n, 2));
    const Exacts u = exact(x.toVector());
    Exacts v = exact(y.toVector());
    Exact product = 0;
    long double squares = 0;
    for (Index i = 0; i < n; ++i) product += std::conj(u[i]) * v[i], squares += std::norm(u[i]);
    const Exact length = std::sqrt(squares);

    const DeviceScalar<T> xy = dot(x, y);
    const DeviceScalar<T> size = norm(x);
    const T plain = factor<T>(0.75);
    CHECK(isClose(
        std::vector{xy.value(), size.value(), (-xy + plain).value(), (xy * size / dot(x, x)).value(),
                    (2 / size - xy / plain).value()},
        {product, length, Exact(plain) - product, product / length, 2.0L / length - product / Exact(plain)},
        n));

    const DeviceScalar<T> small = xy / (size * size);
    const std::vector<std::pair<DeviceScalar<T>, DeviceScalar<T>>> factors{
        {plain, 1}, {plain, -plain}, {-small, 1}, {1, small}, {0, small}, {0, plain}, {small, plain}};
    for (const auto& [a, b] : factors) {
      axpby(a, x, b, y);
      for (Index i = 0; i < n; ++i) v[i] = Exact(a.value()) * u[i] + Exact(b.value()) * v[i];
      CHECK(isClose(y.toVector(), v, 20));
    }
    y.scatter(std::vector(n, notANumber<T>));
    axpby(1 / size, x, 0, y);
    multiplyElements(x, y, y);
    multiplyElements(y, y, y);
    for (Index i = 0; i < n; ++i) v[i] = std::pow(u[i] * u[i] / length, 2);
    CHECK(isClose(y.toVector(), v, 20));
  }
  CHECK(currentContext() == nullptr);
}

TEST_CASE("axpby reaches the end of a long vector", "[any]") {
  allGpus();
  const Split split{{0, {0, 200'001}}};
  SpreadArray<double> x(split);
  SpreadArray<double> y(split);
  x.scatter(std::vector(200'001, 1.0));
  y.scatter(std::vector(200'001, 10.0));
  axpby(2, x, 3, y);
  CHECK((y.toVector() == std::vector(200'001, 32.0)));
}

TEST_CASE("a scalar can be used on devices that did not compute it", "[any][peers]") {
  GpuContext& gpus = allGpus();
  SpreadArray<double> x(Split{{0, {0, 2}}});
  SpreadArray<double> y(gpus.split(400));
  x.scatter(std::vector{3.0, 4.0});
  y.scatter(std::vector(400, 1.0));
  axpby(dot(y, y) / norm(x), y, norm(x), y);
  CHECK(y.toVector() == std::vector(400, 85.0));
}

TEST_CASE("a norm does not overflow, and that of an empty vector is 0", "[any]") {
  GpuContext& gpus = allGpus();
  SpreadArray<float> x(gpus.split(100));
  x.scatter(std::vector(100, 1e30F));
  CHECK(std::abs(norm(x).value() / 1e31F - 1) < 1e-6);
  const SpreadArray<float> none(gpus.split(0));
  CHECK(norm(none).value() + dot(none, none).value() == 0);
}

TEST_CASE("vectors on different splits are an error, and the handles keep their defaults", "[any]") {
  GpuContext& gpus = allGpus();
  SpreadArray<double> x(Split{{0, {0, 10}}});
  SpreadArray<double> pairs(x.split(), {.perItem = 2});
  SpreadArray<double> longer(gpus.split(1000));
  CHECK_REJECTED("y has a different split from x", dot(x, longer));
  CHECK_REJECTED("z has 2 elements per item", multiplyElements(x, x, pairs));

  const DeviceScalar<double> kept = dot(x, x) + 4;
  cublasPointerMode_t mode{};
  check(cublasGetPointerMode(gpus.device(0).cublas(), &mode));
  CHECK(mode == CUBLAS_POINTER_MODE_HOST);
  gpus.shutdown();
  CHECK((kept / 2).value() == 2);
}

TEST_CASE("a step of an iteration waits once, for the value that it asks for", "[simulated]") {
  passesAlone({"--gpus", "3"});
  if (passesAlone({"--gpus", "3", "--no-p2p"})) return;
  SpreadArray<double> x(allGpus().split(100));
  x.scatter(std::vector(100, 1.0));
  const auto step = [&] {
    axpby(-dot(x, x) / norm(x), x, 2, x);
    multiplyElements(x, x, x);
    norm(x).value();
  };
  step();
  CHECK(countDuring("wait", step) == 1);
}
