// Each of these fails if one wait in the library is taken out, which no test of a single feature notices.

#include <gpuctx/linalg.hpp>

#include <catch2/generators/catch_generators.hpp>

#include "support/data.hpp"

using namespace gpuctx;
using namespace gpuctx::test;

namespace {

/// The values are right only once the stream has come this far.
void writeLater(Device& device, cudaStream_t stream, std::span<double> values, double value) {
  const DeviceGuard guard(device);
  std::ranges::fill(values, -1);
  delay(stream);
  queue(stream, [=] { std::ranges::fill(values, value); });
}

bool areAll(const std::vector<double>& values, double value) {
  return std::ranges::count(values, value) == std::ssize(values);
}

}  // namespace

TEST_CASE("release and trimPool wait for the work that is queued", "[any]") {
  Device& device = lastDevice();
  GpuContext::instance().shutdown();
  std::vector<double> mark(1);
  writeLater(device, device.stream(), mark, 1);
  device.release();
  CHECK(mark[0] == 1);

  DeviceBuffer<char>(device, 1).data();
  const DeviceGuard guard(device);
  const auto stream = makeStream();
  writeLater(device, stream.get(), mark, 2);
  trimPool(device);
  CHECK(mark[0] == 2);
}

TEST_CASE("a link is not closed under a stream of the user's", "[simulated]") {
  if (passesAlone({"--gpus", "2"})) return;
  Device& device = allGpus().device(0);
  device.openPeer(lastDevice());
  const DeviceGuard guard(device);
  const auto stream = makeStream();
  std::vector<double> mark(1);
  writeLater(device, stream.get(), mark, 1);
  device.release();
  CHECK(mark[0] == 1);
}

TEST_CASE("a copy reads pageable memory only after the work that writes it", "[any]") {
  Device& device = lastDevice();
  const DeviceBuffer<double> buffer(device, mebi / 4);
  std::vector<double> values(buffer.size());
  writeLater(device, cudaStreamLegacy, values, 1);
  copyBytes(buffer.data(), values.data(), buffer.bytes());
  CHECK(areAll(buffer.toVector(), 1));

  writeLater(device, cudaStreamLegacy, values, 2);
  copyRows(buffer.data(), 8, values.data(), 16, 8, 10);
  CHECK(areAll(read(buffer.data(), 10), 2));

  std::vector<double> copy(10);
  writeLater(device, device.stream(), values, 3);
  copyBytesAsync(copy.data(), values.data(), 80, device.stream());
  CHECK(areAll(copy, 3));
  device.synchronize();
}

TEST_CASE("a new buffer is ready on the default stream", "[any]") {
  Device& device = lastDevice();
  const DeviceGuard guard(device);
  delay(device.stream());
  const DeviceBuffer<double> buffer(device, 10);
  check(cudaMemsetAsync(buffer.data(), 0, buffer.bytes(), cudaStreamLegacy));
  CHECK(areAll(buffer.toVector(), 0));
}

TEST_CASE("a buffer of a released device is not freed under its own GPU's or a peer's work", "[any]") {
  GpuContext& gpus = allGpus();
  Device& owner = gpus.device(0);
  for (Device* reader : {&owner, &lastDevice()}) {
    DeviceBuffer buffer(owner, std::vector(10, 1.0));
    if (!reader->openPeer(owner).direct()) continue;
    const DeviceGuard guard(*reader);
    const Array<double> copy(10);
    const auto stream = makeStream();
    owner.release();
    delay(stream.get());
    check(cudaMemcpyAsync(copy.data(), buffer.data(), copy.bytes(), cudaMemcpyDefault, stream.get()));
    buffer = {};
    CHECK(areAll(copy.read(stream.get()), 1));
  }
}

TEST_CASE("arrays and matrices read a device that holds none of them only after its work", "[any]") {
  GpuContext& gpus = allGpus(3);
  Device& other = gpus.device(2);
  constexpr Index side = 400;
  const DeviceBuffer source(other, std::vector(side * side, 1.0));
  const auto doubleLater = [&] {
    delay(other.stream());
    scale(other, source.data(), source.size(), 2);
  };
  SpreadArray<double> array(Split{{0, {0, side / 2}}, {1, {side / 2, side}}}, {.perItem = side});
  doubleLater();
  array.scatter(source.span());
  CHECK(areAll(array.toVector(), 2));

  doubleLater();
  DenseMatrix<double> matrix(side, side, source.data(), side, DenseLayout{Cut::rows, array.split()});
  const std::vector x(side, 1.0);
  std::vector<double> y(side);
  matrix.multiply(1, x, 0, y);
  CHECK(areAll(y, 4 * side));

  std::vector<double> values(side * side);
  writeLater(gpus.device(1), gpus.device(1).stream(), values, 3);
  matrix.update(values.data(), side);
  matrix.multiply(1, x, 0, y);
  CHECK(areAll(y, 3 * side));
}

TEST_CASE("gemm follows the work of every active device, whichever way it takes", "[any]") {
  Device& device = lastDevice();
  const auto [alpha, budget] = GENERATE(table<double, std::size_t>({{0, 0}, {1, 0}, {1, 64 << 10}}));
  constexpr Index n = 64;
  const std::vector a(n * n, 1.0);
  std::vector<double> c(n * n);
  writeLater(device, device.stream(), c, 1);
  gemm('N', 'N', n, n, n, alpha, a.data(), n, a.data(), n, 2.0, c.data(), n, {.budgetBytes = budget});
  device.synchronize();
  CHECK(areAll(c, alpha * n + 2));
}
