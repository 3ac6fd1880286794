// Host arrays that are registered in pieces, or only in part.

#include <gpuctx/linalg.hpp>

#include <catch2/generators/catch_generators.hpp>

#include "support/data.hpp"

using namespace gpuctx;
using namespace gpuctx::test;

namespace {

constexpr Index perPage = 4096 / sizeof(double);

/// Whole pages of doubles, of which some ranges are registered one by one.
class Registered {
 public:
  Registered(Index size, Index alignment, const std::vector<Range>& pieces)
      : memory_(static_cast<double*>(std::aligned_alloc(alignment * sizeof(double), size * sizeof(double))),
                std::free),
        values(memory_.get(), size) {
    for (const Range piece : pieces) {
      check(cudaHostRegister(&values[piece.begin], piece.size() * sizeof(double), cudaHostRegisterPortable));
      registrations_.emplace_back(&values[piece.begin], cudaHostUnregister);
    }
    std::ranges::copy(randomValues<double>(size), values.begin());
  }

 private:
  std::shared_ptr<double> memory_;
  std::vector<std::shared_ptr<void>> registrations_;

 public:
  const std::span<double> values;
};

}  // namespace

TEST_CASE("an array that is registered in pieces is copied, streamed and multiplied like any other",
          "[any]") {
  Device& device = lastDevice();
  GpuContext& gpus = GpuContext::instance();
  const DeviceGuard guard(device);
  constexpr Index n = 4 * perPage;
  const Registered host(n, perPage,
                        GENERATE(std::vector<Range>{{0, perPage}, {perPage, 2 * perPage}, {2 * perPage, n}},
                                 std::vector<Range>{{0, 100}, {100, n}}, std::vector<Range>{{0, perPage}},
                                 std::vector<Range>{{0, perPage}, {3 * perPage, n}}));
  const std::vector expected(host.values.begin(), host.values.end());
  const auto isRestoredBy = [&](const auto& download) {
    std::ranges::fill(host.values, 0);
    download();
    return std::ranges::equal(host.values, expected);
  };
  const DeviceBuffer buffer(device, host.values);
  CHECK(buffer.toVector() == expected);
  CHECK(isRestoredBy([&] { buffer.copyTo(host.values); }));
  CHECK(isRestoredBy([&] {
    copyBytesAsync(host.values.data(), buffer.data(), buffer.bytes(), device.stream());
    device.synchronize();
  }));

  constexpr Index pitch = 70;
  constexpr Index width = 50;
  copyRows(buffer.data(), width * sizeof(double), host.values.data(), pitch * sizeof(double),
           width * sizeof(double), n / pitch);
  const std::vector<double> packed = buffer.toVector();
  Index wrong = 0;
  for (Index i = 0; i < n / pitch * width; ++i) wrong += packed[i] != expected[i / width * pitch + i % width];
  CHECK(wrong == 0);

  SpreadArray<double> spread(gpus.split(n));
  spread.scatter(host.values);
  CHECK(isRestoredBy([&] { spread.gather(host.values); }));
  CHECK(isRestoredBy([&] {
    streamThrough(n, std::tuple{input(expected), output(host.values)},
                  [](Device& own, Range chunk, const double* in, double* out) {
                    copyBytesAsync(out, in, chunk.size() * sizeof(double), own.stream());
                  });
  }));
  const std::vector one{1.0};
  CHECK(isRestoredBy(
      [&] { gemm('N', 'N', n, 1, 1, 1.0, expected.data(), n, one.data(), 1, 0.0, host.values.data(), n); }));
  DenseMatrix<double> column(n, 1, host.values.data(), n, DenseLayout{Cut::rows, gpus.split(n)});
  CHECK(isRestoredBy([&] { column.multiply(1, one, 0, host.values); }));
}

TEST_CASE("huge pages that are registered one by one, or in part, are copied too", "[any]") {
  Device& device = lastDevice();
  const DeviceGuard guard(device);
  constexpr Index huge = 2 * mebi / sizeof(double);
  const Registered host(
      2 * huge, huge,
      GENERATE_COPY(std::vector<Range>{{0, huge}, {huge, 2 * huge}}, std::vector<Range>{{0, huge}}));
  CHECK(std::ranges::equal(DeviceBuffer(device, host.values).toVector(), host.values));
}

TEST_CASE("a copy past the end of a pinned allocation is still an error", "[any]") {
  Device& device = lastDevice();
  const DeviceGuard guard(device);
  const DeviceBuffer<char> buffer(device, 8192);
  const std::array<PinnedBuffer<char>, 2> ours{PinnedBuffer<char>(4096), PinnedBuffer<char>(4096)};
  std::array<void*, 2> cudas{};
  for (void*& memory : cudas) check(cudaMallocHost(&memory, 4096));
  for (const void* memory : std::array<const void*, 4>{ours[0].data(), ours[1].data(), cudas[0], cudas[1]})
    CHECK_REJECTED("its allocation ends after 4096", copyBytes(buffer.data(), memory, 8192));
  for (void* memory : cudas) check(cudaFreeHost(memory));
}
