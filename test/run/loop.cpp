#include <cmath>
#include <sstream>

#include "support/gpus.hpp"

using namespace gpuctx;
using namespace gpuctx::test;

TEST_CASE("parallelFor processes every item exactly once, in chunks that respect the options", "[any]") {
  GpuContext& gpus = allGpus();
  for (const Index n : {0, 1, 5, 1000, 20'011}) {
    std::vector<int> visits(n);
    std::atomic<bool> fitting = true;
    std::atomic<Index> chunks = 0;
    const RunReport report =
        gpus.parallelFor(n, {.granularity = 4, .maxChunk = 503}, [&](Device& device, Range chunk) {
          ++chunks;
          if (chunk.empty() || chunk.begin % 4 != 0 || chunk.size() > 503 || &gpus.current() != &device)
            fitting = false;
          queue(device.stream(), [&, chunk] {
            for (Index i = chunk.begin; i < chunk.end; ++i) ++visits[i];
          });
        });
    CHECK(visits == std::vector(n, 1));
    CHECK(fitting);
    CHECK(report.items() == n);
    for (const DeviceReport& line : report.devices) chunks -= line.chunks;
    CHECK(chunks == 0);
  }
  CHECK_REJECTED("-1 items", gpus.parallelFor(-1, doNothing));
  CHECK_REJECTED("maxChunk is 0", gpus.parallelFor(1, {.maxChunk = 0}, doNothing));
  CHECK_REJECTED("granularity is 0",
                 gpus.parallelSum(1, {.granularity = 0}, [](Device&, Range) { return 1; }));
}

TEST_CASE("the next chunk is queued while the last one runs", "[any]") {
  GpuContext& gpus = allGpus();
  gpus.setActiveGPUs(1);
  std::atomic<Index> called = 0;
  gpus.parallelFor(6, {.maxChunk = 1}, [&](Device& device, Range chunk) {
    ++called;
    // This would never finish if the next body waited for it.
    queue(device.stream(), [&, next = std::min<Index>(6, chunk.end + 1)] {
      while (called < next) std::this_thread::yield();
    });
  });
  CHECK(called == 6);
}

TEST_CASE("after a stop no chunk starts, and the items done are the first ones", "[any]") {
  GpuContext& gpus = allGpus();
  std::stop_source source;
  std::vector<int> visits(100'000);
  const auto body = [&](Device&, Range chunk) {
    std::fill(visits.begin() + chunk.begin, visits.begin() + chunk.end, 1);
    if (chunk.contains(1000)) source.request_stop();
    while (chunk.begin > 1000 && !source.stop_requested()) std::this_thread::yield();
  };
  const Index done = gpus.parallelFor(100'000, {.maxChunk = 10, .stop = source.get_token()}, body).items();
  CHECK(done > 1000);
  CHECK(done <= 1010 + 10 * gpus.deviceCount());
  CHECK(std::ranges::count(visits, 1) == done);
  CHECK(std::ranges::is_sorted(visits, std::greater()));
  CHECK(gpus.parallelFor(100, {.stop = source.get_token()}, body).items() == 0);
}

TEST_CASE("after a failure the loop stops, and all queued work has finished", "[any]") {
  GpuContext& gpus = allGpus();
  for (const Index n : {1, 3, 1'000'000}) {
    std::atomic<int> unfinished = 0;
    std::atomic<Index> started = 0;
    const auto body = [&](Device& device, Range chunk) {
      ++started;
      ++unfinished;
      queue(device.stream(), [&] { --unfinished; });
      if (chunk.begin == std::min<Index>(n - 1, 50)) throw std::domain_error("on purpose");
    };
    CHECK_THROWS_AS(gpus.parallelFor(n, {.maxChunk = 1}, body), std::domain_error);
    CHECK(unfinished == 0);
    CHECK(started < 500'000);
  }
  CHECK_REJECTED("inside a body",
                 gpus.parallelFor(9, {.progress = [&](Index, Index) { gpus.synchronize(); }}, doNothing));
}

TEST_CASE("progress increases to n, and progressBar writes few lines to a log", "[any]") {
  GpuContext& gpus = allGpus();
  std::vector<Index> counts;
  gpus.parallelFor(5000, {.progress = [&](Index done, Index n) { counts.push_back(n == 5000 ? done : -1); }},
                   doNothing);
  CHECK(counts.size() > 10);
  CHECK(std::ranges::adjacent_find(counts, std::greater_equal()) == counts.end());
  CHECK(counts.back() == 5000);

  std::array<char, 4096> text{};
  std::FILE* log = fmemopen(text.data(), text.size(), "w");
  gpus.parallelFor(5000, {.maxChunk = 10, .progress = progressBar("rows {}", log)}, doNothing);
  std::fclose(log);
  CHECK(std::ranges::count(text, '\n') == 10);
  CHECK_THAT(text.data(),
             ContainsSubstring("rows {} [##############################] 100%") && !ContainsSubstring("\r"));
}

TEST_CASE("parallelSum gives bitwise the same result on any set of devices", "[any]") {
  GpuContext& gpus = allGpus();
  const auto term = [](Device&, Range block) {
    return std::sin(static_cast<float>(block.begin)) * 1e7F + static_cast<float>(block.size());
  };
  float expected = 0;
  for (Index begin = 0; begin < 100'001; begin += 98) {
    expected += term(gpus.device(0), {begin, std::min<Index>(begin + 98, 100'001)});
  }
  CHECK(gpus.parallelSum(100'001, term) == expected);
  gpus.setActiveGPUs(1);
  CHECK(gpus.parallelSum(100'001, term) == expected);
  const auto one = [](Device&, Range) { return 1; };
  CHECK(gpus.parallelSum(100'001, {.granularity = 1000}, one) == 101);
  CHECK(gpus.parallelSum(100'001, {.maxChunk = 50}, one) == 2001);
  CHECK(gpus.parallelSum(0, one) == 0);

  std::stop_source source;
  const auto stopping = [&](Device&, Range block) {
    source.request_stop();
    return block.size();
  };
  RunReport report;
  const Index part = gpus.parallelSum(100'001, {.stop = source.get_token()}, stopping, &report);
  CHECK(part == report.items());
  CHECK_REJECTED("stopped after 0 of 9 items", gpus.parallelSum(9, {.stop = source.get_token()}, stopping));
}

TEST_CASE("a report prints a line per device", "[any]") {
  std::ostringstream out;
  out << RunReport{{{2, 1500, 3, 0.25}}, 0.5, 0.5};
  CHECK_THAT(out.str(), ContainsSubstring(
                            "  2           1500       3     250.000\n500.000 ms in all, efficiency 0.500"));
}
