#include <mutex>

#include "support/data.hpp"

using namespace gpuctx;
using namespace gpuctx::test;

namespace {

void doubleInto(Device& device, Range chunk, const double* x, double* y) {
  check(cublasDcopy_64(device.cublas(), chunk.size(), x, 1, y, 1));
  scale(device, y, chunk.size(), 2);
}

bool isDoubled(std::span<const double> y, std::span<const double> x) {
  return std::ranges::equal(y, x, {}, {}, [](double value) { return 2 * value; });
}

}  // namespace

TEST_CASE("streamThrough uploads and downloads several arrays in any kind of memory", "[any]") {
  allGpus();
  for (const Index n : {Index{0}, Index{1}, Index{1000}, mebi + 3}) {
    const auto pairs = randomValues<double>(2 * n, 1);
    const auto tags = randomValues<char>(3 * n, 2);
    const auto before = randomValues<double>(n, 3);
    const PinnedBuffer<double> sums(n);
    std::ranges::copy(before, sums.begin());
    std::vector<char> copies(3 * n);
    const RunReport report = streamThrough(
        n, std::tuple{input(pairs, 2), input(tags, 3), inPlace(sums), output(copies, 3)},
        [](Device& device, Range chunk, const double* pair, const char* tag, double* sum, char* copy) {
          const double one = 1;
          check(cublasDaxpy_64(device.cublas(), chunk.size(), &one, pair + 1, 2, sum, 1));
          copyBytesAsync(copy, tag, 3 * chunk.size(), device.stream());
        });
    CHECK(report.items() == n);
    CHECK((copies == tags));
    Index wrong = 0;
    for (Index i = 0; i < n; ++i) wrong += sums[i] != before[i] + pairs[2 * i + 1];
    CHECK(wrong == 0);
  }
  CHECK(currentContext() == nullptr);
}

TEST_CASE("streamThrough respects its budget, granularity and maxChunk, also in place", "[any]") {
  GpuContext& gpus = allGpus();
  constexpr Index n = 20'003;
  const auto x = randomValues<double>(n);
  for (const std::size_t budget : {2048, 4096, 100'000}) {
    std::vector<double> y = x;
    std::atomic<int> faults = 0;
    const std::size_t sharers = gpus.device(0).isSlice() ? 3 : 1;
    const std::size_t before = poolUsage(gpus.device(0)).usedBytes;
    streamThrough(n, std::tuple{input(y), output(y)}, {budget, {.granularity = 100, .maxChunk = 950}},
                  [&](Device& device, Range chunk, const double* from, double* to) {
                    faults += chunk.begin % 100 != 0 || chunk.size() > 950;
                    faults += device.id() == 0 && poolUsage(device).usedBytes - before > sharers * budget;
                    doubleInto(device, chunk, from, to);
                  });
    CHECK(faults == 0);
    CHECK(isDoubled(y, x));
  }
}

TEST_CASE("streamThrough accepts items larger than the default budget, also with only outputs", "[any]") {
  allGpus().setActiveGPUs(1);
  constexpr Index each = 17 * mebi;
  std::vector<char> planes(3 * each);
  streamThrough(3, std::tuple{output(planes, each)}, [](Device& device, Range chunk, char* plane) {
    for (Index i = chunk.begin; i < chunk.end; ++i, plane += each)
      check(cudaMemsetAsync(plane, static_cast<int>(i + 1), each, device.stream()));
  });
  for (Index i = 0; i < 3; ++i)
    CHECK(std::ranges::count(std::span(planes).subspan(i * each, each), i + 1) == each);
}

TEST_CASE("streamThrough waits for the work that writes its input", "[any]") {
  Device& last = lastDevice();
  const PinnedBuffer<double> x(1000);
  std::vector<double> y(1000);
  std::ranges::fill(x, 1);
  delay(last.stream());
  scale(last, x.data(), 1000, 3);
  streamThrough(1000, std::tuple{input(x), output(y)}, doubleInto);
  CHECK(y == std::vector(1000, 6.0));
}

TEST_CASE("a body may use the default stream", "[any]") {
  allGpus();
  const auto x = randomValues<int>(mebi);
  std::vector<int> y(mebi);
  streamThrough(mebi, std::tuple{input(x), output(y)}, [](Device&, Range chunk, const int* from, int* to) {
    check(cudaMemcpyAsync(to, from, chunk.size() * sizeof(int), cudaMemcpyDeviceToDevice, nullptr));
  });
  CHECK((y == x));
}

TEST_CASE("after a stop the first items are done and the rest untouched", "[any]") {
  allGpus();
  constexpr Index n = 4 * mebi;
  const auto x = randomValues<double>(n);
  std::vector<double> y(n, 7);
  std::stop_source stop;
  Index last = 0;
  bool wasHome = true;
  const auto progress = [&](Index done, Index) {
    wasHome = wasHome && done > last && n - std::ranges::count(y, 7) >= done;
    last = done;
    stop.request_stop();
  };
  // Use one device, so that no other writes while the callback reads.
  GpuContext::instance().setActiveGPUs(1);
  streamThrough(n, std::tuple{input(x), output(y)},
                {.loop = {.stop = stop.get_token(), .progress = progress}}, doubleInto);
  CHECK(wasHome);

  allGpus();
  std::ranges::fill(y, 7);
  stop = {};
  const Index done =
      streamThrough(
          n, std::tuple{input(x), output(y)},
          {.loop = {.stop = stop.get_token(), .progress = [&](Index, Index) { stop.request_stop(); }}},
          doubleInto)
          .items();
  CHECK((done > 0 && done < n));
  CHECK(isDoubled(std::span(y).first(done), std::span(x).first(done)));
  CHECK(std::ranges::count(y, 7) == n - done);
}

TEST_CASE("a body that throws stops streamThrough, and the next call works", "[any]") {
  Device& device = lastDevice();
  constexpr Index n = 2 * mebi;
  const auto x = randomValues<double>(n);
  std::vector<double> y(n);
  const std::size_t used = poolUsage(device).usedBytes;
  const auto failing = [](Device& current, Range chunk, const double* from, double* to) {
    doubleInto(current, chunk, from, to);
    if (chunk.contains(n / 2)) throw std::domain_error("half way");
  };
  CHECK_THROWS_AS(streamThrough(n, std::tuple{input(x), output(y)}, failing), std::domain_error);
  CHECK(poolUsage(device).usedBytes == used);
  streamThrough(n, std::tuple{input(x), output(y)}, doubleInto);
  CHECK(isDoubled(y, x));
}

TEST_CASE("if a device is out of memory, streamThrough fails before any output is written", "[simulated]") {
  if (passesAlone({"--gpus", "2", "--fault", "fail:1:cudaMallocFromPoolAsync"})) return;
  allGpus();
  std::vector<double> x(mebi, 1);
  CHECK_FAILS(other, "GPU 1", streamThrough(mebi, std::tuple{input(x), output(x)}, doubleInto));
  CHECK(liveCount("bytes-to-host", 0) == 0);
}

TEST_CASE("streamThrough rejects wrong sizes, overlaps and budgets before it writes", "[any]") {
  Device& device = lastDevice();
  std::vector<double> x(101, 1);
  const std::span head = std::span(x).first(100);
  const std::span tail = std::span(x).last(100);
  const DeviceBuffer<double> onDevice(device, 100);
  const auto run = [](Index n, const auto& in, const auto& out, const StreamOptions& options = {}) {
    streamThrough(n, std::tuple{in, out}, options, doubleInto);
  };
  CHECK_REJECTED("position 0 has 101 elements, but 100 items of 1 need 100",
                 run(100, input(x), output(tail)));
  CHECK_REJECTED("positions 0 and 1 overlap", run(100, input(head), output(tail)));
  CHECK_REJECTED("overlap", run(100, inPlace(head), output(head)));
  CHECK_REJECTED("in a GPU's memory", run(100, input(onDevice.span()), output(head)));
  CHECK_REJECTED("budgetBytes is 8", run(100, input(head), output(head), {.budgetBytes = 8}));
  CHECK_REJECTED("more bytes", run(100, input(head, Index{1} << 58), output(head)));
  CHECK_REJECTED("-1", run(-1, input(head), output(head)));
  CHECK(x == std::vector(101, 1.0));
}

TEST_CASE("an input that was a temporary lives as long as its tuple", "[any]") {
  allGpus();
  std::vector<int> y(1000);
  const auto arrays = std::tuple{input(std::vector(1000, 7)), output(y)};
  const std::vector overwriting(1000, 0);
  streamThrough(1000, arrays, [](Device& device, Range chunk, const int* in, int* out) {
    copyBytesAsync(out, in, chunk.size() * sizeof(int), device.stream());
  });
  CHECK(y == std::vector(1000, 7));
}
