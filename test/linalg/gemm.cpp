#include <sys/mman.h>

#include "support/linalg.hpp"

using namespace gpuctx;
using namespace gpuctx::test;

namespace {

struct Shape {
  char transA, transB;
  Index m, n, k;
  Index padding = 0;
  bool pinned = false;
};

template <class T>
void checkGemm(const Shape& shape, T alpha, T beta, const GemmOptions& options) {
  const auto [transA, transB, m, n, k, padding, pinned] = shape;
  INFO(transA << transB << ' ' << m << " x " << n << " x " << k << ", budget " << options.budgetBytes);
  const bool plainA = std::toupper(transA) == 'N';
  const bool plainB = std::toupper(transB) == 'N';
  const Index lda = std::max<Index>(1, plainA ? m : k) + padding;
  const Index ldb = std::max<Index>(1, plainB ? k : n) + padding;
  const Index ldc = std::max<Index>(1, m) + padding;
  const auto a = randomValues<T>(lda * (plainA ? k : m), 1);
  const auto b = randomValues<T>(ldb * (plainB ? n : k), 2);
  const auto before = randomValues<T>(ldc * n, 3);
  std::vector<T> c = before;
  for (Index i = 0; beta == T(0) && i < m * n; ++i) c[i % m + i / m * ldc] = notANumber<T>;
  if (pinned) {
    const PinnedBuffer<T> all(std::ssize(a) + std::ssize(b) + std::ssize(c));
    T* second = std::ranges::copy(a, all.data()).out;
    T* third = std::ranges::copy(b, second).out;
    std::ranges::copy(c, third);
    gemm(transA, transB, m, n, k, alpha, all.data(), lda, second, ldb, beta, third, ldc, options);
    c.assign(third, all.end());
  } else {
    gemm(transA, transB, m, n, k, alpha, a.data(), lda, b.data(), ldb, beta, c.data(), ldc, options);
  }

  // C x is checked, for an x with no small element: that finds any wrong element in far fewer operations.
  const auto times = [](const std::vector<T>& matrix, Index ld, char op, Index rows, const Exacts& x) {
    Exacts y(rows);
    for (Index j = 0; j < std::ssize(x); ++j) {
      for (Index i = 0; i < rows; ++i) {
        const Exact value = op == 'N' ? matrix[i + j * ld] : matrix[j + i * ld];
        y[i] += (op == 'C' ? std::conj(value) : value) * x[j];
      }
    }
    return y;
  };
  Exacts x;
  for (const double value : randomValues<double>(n, 4)) x.emplace_back(value + std::copysign(1, value));
  const auto upper = [](char letter) { return static_cast<char>(std::toupper(letter)); };
  const Exacts product = times(a, lda, upper(transA), m, times(b, ldb, upper(transB), k, x));
  const Exacts old = times(before, ldc, 'N', m, x);
  const Exacts got = times(c, ldc, 'N', m, x);
  const long double tolerance = 8 * (k + 4) * std::sqrt(n + 1.0L) * std::numeric_limits<RealOf<T>>::epsilon();
  Index wrong = 0;
  for (Index i = 0; i < m; ++i)
    wrong += !(std::abs(got[i] - Exact(alpha) * product[i] - Exact(beta) * old[i]) <= tolerance);
  for (Index i = 0; i < ldc * n; ++i) wrong += i % ldc >= m && c[i] != before[i];
  REQUIRE(wrong == 0);
}

std::vector<double> everyDevice() { return std::vector(GpuContext::instance().deviceCount(), 1.0); }

/// In elements: the max that one GPU receives, sends, and both; and the total over all host links.
struct Traffic {
  long in = 0, out = 0, both = 0, host = 0;
};

Traffic trafficOf(Index m, Index n, Index k, const GemmOptions& options) {
  const std::vector<float> a(m * k, 1);
  const std::vector<float> b(k * n, 1);
  std::vector<float> c(m * n);
  const int count = GpuContext::instance().deviceCount();
  for (Device& from : GpuContext::instance().devices()) {
    for (Device& to : GpuContext::instance().devices()) from.openPeer(to);
  }
  const auto read = [&] {
    std::vector<std::array<long, 4>> counts;
    counts.reserve(count);
    for (int i = 0; i < count; ++i) {
      counts.push_back({liveCount("bytes-from-host", i), liveCount("bytes-from-peers", i),
                        liveCount("bytes-to-host", i), liveCount("bytes-to-peers", i)});
    }
    return counts;
  };
  const auto before = read();
  gemm('N', 'N', m, n, k, 1, a.data(), m, b.data(), k, 0, c.data(), m, options);
  CHECK(std::ranges::count(c, k) == m * n);
  Traffic traffic;
  for (int i = 0; auto moved : read()) {
    std::ranges::transform(moved, before[i++], moved.begin(),
                           [](long now, long then) { return (now - then) / 4; });
    traffic = {std::max(traffic.in, moved[0] + moved[1]), std::max(traffic.out, moved[2] + moved[3]),
               std::max(traffic.both, moved[0] + moved[1] + moved[2] + moved[3]),
               traffic.host + moved[0] + moved[2]};
  }
  return traffic;
}

}  // namespace

SCALAR_TEST_CASE("gemm is right for random shapes, transposes, budgets and devices", "[any][peers]") {
  allGpus();
  std::minstd_rand random(sizeof(TestType) + std::is_floating_point_v<TestType>);
  for (int round = 0; round < 14; ++round) {
    const auto side = [&] {
      return static_cast<Index>(random() % (random() % 3 == 0 ? 4 : 200)) + (round > 2);
    };
    const Shape shape{"NTCntc"[random() % 6], "NTCntc"[random() % 6], side(), side(), side(), round % 3,
                      round % 4 == 0};
    GemmOptions options{round % 2 == 0 ? 0 : std::size_t{64} << 10};
    if (round % 5 != 0) options.weights = everyDevice();
    if (round % 5 > 2) std::ranges::generate(options.weights, [&] { return 1 + random() % 5; });
    checkGemm(shape, factor<TestType>(1.5), round % 3 == 0 ? 0 : factor<TestType>(-0.5), options);
  }
  CHECK(currentContext() == nullptr);
}

TEST_CASE("gemm is right when it uses slabs, panels, layers and blocks", "[any][peers]") {
  allGpus();
  const std::size_t small = std::size_t{1} << 20;
  checkGemm<double>({'N', 'N', 300, 1500, 700}, 1, 0, {});
  checkGemm<double>({'T', 'N', 1501, 301, 500, 1, true}, 2, 1, {0, everyDevice()});
  checkGemm<double>({'N', 'T', 270, 290, 7000, 1}, 2, 3, {});
  checkGemm<double>({'N', 'N', 9, 11, 90'000}, 2, 3, {small, everyDevice()});
  checkGemm<double>({'T', 'N', 500, 520, 1100, 2}, 2, 3, {small, everyDevice()});
  checkGemm<double>({'N', 'N', 50'000, 3, 5, 0, true}, 2, 0, {small / 8, everyDevice()});
}

TEST_CASE("gemm reads no more than BLAS does", "[any]") {
  std::vector c{1.0, 2.0, notANumber<double>, 4.0};
  gemm('N', 'N', 2, 1, 5, 0, nullptr, 2, nullptr, 5, 3, c.data(), 2);
  gemm('N', 'N', 1, 1, 0, 7, nullptr, 1, nullptr, 1, 0, &c[2], 1);
  gemm<double>('N', 'N', 0, 4, 4, 1, nullptr, 1, nullptr, 4, 0, nullptr, 1);
  CHECK(c == std::vector{3.0, 6.0, 0.0, 4.0});
}

TEST_CASE("gemm reaches elements past 2^31", "[any]") {
  allGpus();
  constexpr Index ld = (Index{1} << 31) + 5;
  constexpr std::size_t bytes = 3 * ld * sizeof(float);
  void* memory =
      mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (memory == MAP_FAILED) SKIP("needs 24 GiB of addresses");
  // Three 3 x 3 matrices, one under the other in the same columns.
  auto* all = static_cast<float*>(memory);
  for (int i = 0; i < 9; ++i) all[i % 3 + i / 3 * ld] = all[3 + i % 3 + i / 3 * ld] = static_cast<float>(i);
  gemm('N', 'N', 3, 3, 3, 1, all, ld, all + 3, ld, 0, all + 6, ld);
  CHECK(read(all + 6 + 2 * ld, 3) == std::vector<float>{69, 90, 111});
  munmap(memory, bytes);
}

TEST_CASE("gemm names a bad argument, and writes nothing", "[any]") {
  Device& device = lastDevice();
  const std::vector a(16, 1.0);
  std::vector c(16, 2.0);
  const DeviceBuffer onDevice(device, a);
  CHECK_REJECTED("transB is 'x'", gemm('N', 'x', 4, 4, 4, 1, a.data(), 4, a.data(), 4, 0, c.data(), 4));
  CHECK_REJECTED("k is -1", gemm('N', 'N', 4, 4, -1, 1, a.data(), 4, a.data(), 4, 0, c.data(), 4));
  CHECK_REJECTED("lda is 3, but must be at least 4",
                 gemm('T', 'N', 2, 4, 4, 1, a.data(), 3, a.data(), 4, 0, c.data(), 4));
  CHECK_REJECTED("ldc is 0", gemm('N', 'N', 0, 4, 4, 1, a.data(), 4, a.data(), 4, 0, c.data(), 0));
  CHECK_REJECTED("more bytes",
                 gemm('N', 'N', 4, 4, 4, 1, a.data(), 4, a.data(), Index{1} << 59, 0, c.data(), 4));
  CHECK_REJECTED("B is a null", gemm('N', 'N', 4, 4, 4, 1, a.data(), 4, nullptr, 4, 0, c.data(), 4));
  CHECK_REJECTED("A is in a GPU's memory",
                 gemm('N', 'N', 4, 4, 4, 1, onDevice.data(), 4, a.data(), 4, 0, c.data(), 4));
  CHECK_REJECTED("C shares memory with B", gemm('N', 'N', 2, 2, 2, 1, a.data(), 4, &c[1], 4, 0, c.data(), 4));
  CHECK_REJECTED("budgetBytes is 5",
                 gemm('N', 'N', 4, 4, 4, 1, a.data(), 4, a.data(), 4, 0, c.data(), 4, {5}));
  CHECK_REJECTED("inside a body", GpuContext::instance().parallelFor(1, [&](Device&, Range) {
    gemm('N', 'N', 4, 4, 4, 1, a.data(), 4, a.data(), 4, 0, c.data(), 4);
  }));
  CHECK(c == std::vector(16, 2.0));
}

TEST_CASE("gemm on 8 GPUs with no links moves about what the best grid does", "[simulated]") {
  if (passesAlone({"--gpus", "8", "--no-p2p"})) return;
  allGpus();
  // The best grids are 2 x 2 x 2 and 1 x 1 x 8.
  CHECK(trafficOf(1024, 1024, 1024, {0, everyDevice()}).both <= 1.25 * 3 * 512 * 512);
  CHECK(trafficOf(64, 64, 200'000, {0, everyDevice()}).both <= 1.25 * (2 * 64 * 25'000 + 64 * 64));
}

TEST_CASE("gemm on 8 linked GPUs sends each element over a host link once", "[simulated]") {
  if (passesAlone({"--gpus", "8"})) return;
  allGpus();
  const Traffic square = trafficOf(1024, 1024, 1024, {0, everyDevice()});
  CHECK(square.host == 3L * 1024 * 1024);
  // On the best grid a GPU receives a quarter of A and of B, and an eighth of C from the other layer.
  CHECK(std::max(square.in, square.out) <= 1.25 * 2.5 * 512 * 512);
  const Traffic deep = trafficOf(64, 64, 200'000, {0, everyDevice()});
  CHECK(deep.host == 2 * 64 * 200'000 + 64 * 64);
  CHECK(deep.both <= 1.25 * (2 * 64 * 25'000 + 64 * 64));
}

TEST_CASE("gemm keeps to its budget, and loads as little as that allows", "[simulated]") {
  if (passesAlone({"--gpus", "1"})) return;
  Device& device = lastDevice();
  constexpr std::size_t budget = 1 << 20;
  // No order of the work loads less than 2 m n k / sqrt(memory) - 2 memory.
  CHECK(trafficOf(1300, 1300, 1300, {budget}).in <= 1.25 * 2 * 1300.0 * 1300 * 1300 / 512);
  CHECK(std::cmp_less_equal(liveCount("peak-pool-bytes", device.ordinal()), budget));
  CHECK(trafficOf(20'000, 100, 100, {budget}).in == 20'100L * 100);
  CHECK(trafficOf(100, 100, 20'000, {budget}).in == 200L * 20'000);
}

TEST_CASE("gemm works in blocks on a GPU that is nearly full, and leaves it out if others have room",
          "[simulated]") {
  if (passesAlone({"--gpus", "2"})) return;
  GpuContext& gpus = allGpus();
  Device& full = gpus.device(0);
  const auto leave = [&](Index bytes) {
    return DeviceBuffer<char>(full, static_cast<Index>(full.memory().freeBytes) - bytes);
  };
  gpus.setActiveGPUs({0});
  const auto first = leave(100 << 20);  // the handle takes most of that
  CHECK(trafficOf(4500, 4500, 2, {}).out == 4500L * 4500);
  trimPool(full);
  const auto second = leave(100 << 10);
  checkGemm<double>({'N', 'N', 600, 600, 8}, 1, 1, {});
  gpus.setActiveGPUs({0, 1});
  const long before = liveCount("bytes-from-host", 0);
  checkGemm<float>({'N', 'N', 4200, 4200, 60}, 1, 0, {});
  CHECK(liveCount("bytes-from-host", 0) == before);
}

TEST_CASE("a small gemm is planned again if its GPU has no room for it in one piece", "[simulated]") {
  if (passesAlone({"--gpus", "1"})) return;
  Device& device = lastDevice();
  device.warmUp();
  const DeviceBuffer<char> mostOfPool(device, 32 * mebi - 200'000);
  const auto taken = leaveFree(device, 2 * mebi);
  checkGemm<double>({'N', 'N', 150, 150, 150}, 1, 1, {});
}

TEST_CASE("gemm rejects a budget that would need too many pieces", "[any]") {
  allGpus().setActiveGPUs(1);
  const std::vector<double> a(Index{2048} * 2048);
  std::vector<double> c(a.size());
  CHECK_REJECTED("budgetBytes", gemm('N', 'N', 2048, 2048, 2048, 1, a.data(), 2048, a.data(), 2048, 0,
                                     c.data(), 2048, {64 << 10}));
}

TEST_CASE("gemm gives devices work by their speed in that precision, and a small product one device",
          "[simulated]") {
  if (passesAlone({"--gpus", "rtx4090,v100"})) return;
  allGpus();
  checkGemm<double>({'N', 'N', 64, 64, 64}, 1, 0, {});
  CHECK((!hasContext(0) && hasContext(1)));
  checkGemm<float>({'N', 'N', 64, 64, 64}, 1, 0, {});
  CHECK(liveCount("bytes-to-host", 0) == sizeof(float) * 64 * 64);
}

TEST_CASE("a complex C in pinned memory needs only the alignment of its reals", "[any]") {
  allGpus();
  using Complex = std::complex<double>;
  const PinnedBuffer<double> workspace(9);
  auto* c = reinterpret_cast<Complex*>(&workspace[1]);
  const std::array<Complex, 2> v{{{1, 2}, {3, 0}}};
  gemm('N', 'C', 2, 2, 1, 1, v.data(), 2, v.data(), 2, 0, c, 2);
  CHECK(std::vector(c, c + 4) == std::vector<Complex>{{5, 0}, {3, -6}, {3, 6}, {9, 0}});
}
