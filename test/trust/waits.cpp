// Each of these fails if one wait in the library is taken out, which no test of a single feature notices.

#include <gpuctx/linalg.hpp>

#include <catch2/generators/catch_generators.hpp>
#include <numeric>

#include "support/data.hpp"

using namespace gpuctx;
using namespace gpuctx::test;

namespace {

/// Sets the values to -1 now, and to `value` after a delay on the stream.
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

TEST_CASE("peer access is not disabled while a user's stream still uses it", "[simulated]") {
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

TEST_CASE("a buffer of a released device is not freed while its own GPU or a peer uses it", "[any]") {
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

TEST_CASE("arrays and matrices wait for a device that holds no part of them before reading its memory",
          "[any]") {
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

TEST_CASE("gemm waits for the work of every active device, on every code path", "[any]") {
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

TEST_CASE("trimPool in a body releases what the body has freed", "[any]") {
  GpuContext& gpus = allGpus();
  gpus.run(Split{{0, {0, 1}}}, [](Device& device, Range) {
    DeviceBuffer<char>(device, 256 * mebi).data();
    trimPool(device);
    CHECK(poolUsage(device).keptBytes < 128 * mebi);
  });
}

TEST_CASE("testing a peer link leaves nothing in the pools", "[simulated]") {
  if (passesAlone({"--gpus", "2"})) return;
  allGpus().device(0).openPeer(lastDevice());
  for (Device& device : allGpus().devices()) CHECK(poolUsage(device).keptBytes == 0);
}

TEST_CASE("a host that runs ahead reuses the buffers whose free is pending on a reader", "[simulated]") {
  if (passesAlone({"--gpus", "t4"})) return;
  Device& device = lastDevice();
  Lease reader = device.lease();
  std::vector<double> mark(1);
  writeLater(device, reader.stream(), mark, 1);
  DeviceBuffer<char>(device, 1024 * mebi).data();
  const DeviceBuffer<char> next(device, 1024 * mebi);
  const DeviceGuard guard(device);
  check(cudaStreamSynchronize(device.stream()));
  CHECK(mark[0] == 1);
}

TEST_CASE("staging buffers are not freed while a copy uses them", "[simulated]") {
  if (passesAlone({"--gpus", "2", "--no-p2p", "--fault", "hasty-free:0"})) return;
  Device& device = allGpus().device(0);
  const auto values = randomValues<double>(mebi);
  const DeviceGuard guard(device);
  const Array<double> here(values.size());
  const auto stream = makeStream();
  copyBytesAsync(here.data(), values.data(), here.bytes(), stream.get());
  device.release();
  CHECK(here.read(stream.get()) == values);

  const DeviceGuard other(lastDevice());
  const Array<double> there(values.size());
  copyBytesAsync(there.data(), here.data(), here.bytes(), stream.get());
  device.release();
  CHECK(there.read() == values);
}

TEST_CASE("CUDA's own copy has finished with pageable memory on return, also without a staging buffer",
          "[simulated]") {
  if (passesAlone({"--gpus", "1", "--fault", "lazy-pageable:0"})) return;
  Device& device = lastDevice();
  const Index count = GENERATE(Index{10}, mebi);
  const Array<double> buffer = (device.makeCurrent(), Array<double>(count));
  setFaults("lazy-pageable:0,fail:0:cudaHostAlloc");
  std::vector values(count, 1.0);
  copyBytesAsync(buffer.data(), values.data(), buffer.bytes(), device.stream());
  std::ranges::fill(values, 2);
  copyBytesAsync(values.data(), buffer.data(), buffer.bytes(), device.stream());
  CHECK(areAll(values, 1));
}

TEST_CASE("the staging buffer of a failed copy is not reused until that copy has finished", "[simulated]") {
  if (passesAlone({"--gpus", "1"})) return;
  Device& device = lastDevice();
  const DeviceGuard guard(device);
  const auto values = randomValues<double>(mebi / 4);
  const Array<double> source(values.size());
  const Array<double> target(values.size());
  const auto failing = makeStream();
  const auto other = makeStream();
  queue(failing.get(), [&] {
    onNewThread([&] {
      setFaults("");
      copyBytesAsync(target.data(), values.data(), target.bytes(), other.get());
    });
  });
  std::vector<double> lost(values.size());
  setFaults("fail:0:cudaEventRecord");
  CHECK_THROWS_AS(copyBytesAsync(lost.data(), source.data(), source.bytes(), failing.get()), Error);
  CHECK(target.read(other.get()) == values);
}

TEST_CASE("a call that fails leaves no queued work that uses the caller's memory", "[simulated]") {
  if (passesAlone({"--gpus", "2", "--no-p2p"})) return;
  GpuContext& gpus = allGpus();
  constexpr Index rows = 10'000;
  const DeviceBuffer<double> here(gpus.device(0), 2 * rows);
  const DeviceBuffer<double> there(gpus.device(1), 2 * rows);
  const PinnedBuffer<double> a(100);
  const PinnedBuffer<double> x(2);
  const PinnedBuffer<double> y(rows);
  DenseMatrix<double> matrix(rows, 2, here.data(), rows, DenseLayout{Cut::rows, gpus.split(rows)});
  SpreadArray<double> array(gpus.split(rows));
  std::vector<int> starts(rows + 1, 1);
  starts[0] = 0;
  SparseMatrix<double> sparse(rows, 2, starts, std::vector{1}, std::vector{1.0}, {equalWeights()});
  const std::vector<std::pair<double*, std::function<void()>>> calls{
      {there.data(), [&] { copyBytes(there.data(), here.data(), here.bytes()); }},
      {y.data(), [&] { matrix.multiply(1, x, 0, y); }},
      {y.data(), [&] { array.gather(y); }},
      {y.data(), [&] { sparse.multiply(1, x, 0, y); }},
      {y.data(), [&] { gemm('N', 'N', 100, 100, 1, 1.0, a.data(), 100, a.data(), 1, 0.0, y.data(), 100); }},
      {there.data(), [&] { copyBytesAsync(there.data(), y.data(), y.bytes(), gpus.device(0).stream()); }}};
  for (const auto& [target, call] : calls) {
    call();
    for (int n = 1; n == 1 || !failedCall().empty(); ++n) {
      setFaults("no-p2p:0");
      gpus.synchronize();
      setFaults("no-p2p:0,fail-call:" + std::to_string(n));
      try {
        call();
      } catch (const Error& error) {
        INFO(error.what());
        std::fill_n(target, rows, 7);  // the host can reach simulated memory
        gpus.synchronize();
        CHECK(std::count(target, target + rows, 7) == rows);
      }
    }
    setFaults("no-p2p:0");
  }
}

TEST_CASE("streamThrough with one buffer reports progress only after its pinned output has arrived",
          "[any]") {
  allGpus().setActiveGPUs(1);
  const PinnedBuffer<double> y(10);
  const auto progress = [&](Index done, Index) { CHECK(y[done - 1] != 0); };
  streamThrough(10, std::tuple{output(y)}, {.loop = {.progress = progress}},
                [](Device& device, Range chunk, double* out) {
                  delay(device.stream());
                  return cudaMemsetAsync(out, 1, chunk.size() * sizeof(double), device.stream());
                });
}

TEST_CASE("a product with pinned or pageable vectors waits for the work that writes them", "[any]") {
  GpuContext& gpus = allGpus();
  const auto [rows, columns] = GENERATE(table<Index, Index>({{32, 2}, {32, 5000}, {10'000, 2}}));
  const Split split = gpus.split(rows, {.weights = equalWeights()});
  const std::vector ones(rows * columns, 1.0);
  std::vector<Index> starts(rows + 1);
  std::vector<Index> indices(rows * columns);
  for (Index i = 0; i <= rows; ++i) starts[i] = i * columns;
  for (Index i = 0; i < rows * columns; ++i) indices[i] = i % columns;
  DenseMatrix<double> dense(rows, columns, ones.data(), rows, DenseLayout{Cut::rows, split});
  SparseMatrix<double> sparse(rows, columns, starts, indices, ones, {equalWeights()});
  const PinnedBuffer<double> pinned(columns + rows);
  std::vector<double> pageable(columns + rows);
  const std::span both(GENERATE(true, false) ? pinned.data() : pageable.data(), columns + rows);
  const std::span x = both.first(columns);
  const std::span y = both.last(rows);
  for (ResidentMatrix<double>* matrix : std::array<ResidentMatrix<double>*, 2>{&dense, &sparse}) {
    matrix->multiply(1, x, 0, y);
    for (Device* writer : {&gpus.device(0), &lastDevice()}) {
      writeLater(*writer, writer->stream(), x, 3);
      matrix->multiply(1, x, 0, y);
      CHECK(std::ranges::count(y, 3 * columns) == rows);
      writeLater(*writer, writer->stream(), y, 5);
      matrix->multiply(0, x, 2, y);
      CHECK(std::ranges::count(y, 10) == rows);
    }
  }
}

TEST_CASE("a product with managed vectors waits for the work that writes them", "[any]") {
  GpuContext& gpus = allGpus();
  constexpr Index columns = 300'000;
  const std::vector ones(columns, 1.0);
  std::vector<Index> indices(columns);
  std::ranges::iota(indices, 0);
  DenseMatrix<double> dense(1, columns, ones.data(), 1, DenseLayout{Cut::columns, gpus.split(columns)});
  SparseMatrix<double> sparse(1, columns, std::vector<Index>{0, columns}, indices, ones);
  Device& writer = gpus.device(sparse.rowSplit().owner(0));
  const DeviceGuard guard(writer);
  void* managed = nullptr;
  check(cudaMallocManaged(&managed, columns * sizeof(double)));
  const std::span x(static_cast<double*>(managed), columns);
  std::vector<double> y(1);
  for (ResidentMatrix<double>* matrix : std::array<ResidentMatrix<double>*, 2>{&dense, &sparse}) {
    matrix->multiply(1, ones, 0, y);
    writeLater(writer, writer.stream(), x, 3);
    matrix->multiply(1, x, 0, y);
    CHECK(y[0] == 3 * columns);
    writer.synchronize();
  }
  check(cudaFree(managed));
}
