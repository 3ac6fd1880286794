#include <sched.h>
#include <filesystem>
#include <fstream>
#include <numeric>

#include "support/data.hpp"

using namespace gpuctx;
using namespace gpuctx::test;

namespace {

using Bytes = std::vector<unsigned char>;

/// One array in each kind of memory.
struct Places {
  explicit Places(Index size)
      : pageable(size),
        pinned(size),
        first(GpuContext::instance().device(0), size),
        last(lastDevice(), size) {
    const DeviceGuard guard(last.device());
    void* memory = nullptr;
    check(cudaMallocManaged(&memory, size));
    managed = {memory, [&device = last.device()](void* ending) {
                 const DeviceGuard current(device);
                 cudaFree(ending);
               }};
    GpuContext::instance().synchronize();
  }

  std::array<unsigned char*, 5> all() {
    return {pageable.data(), pinned.data(), static_cast<unsigned char*>(managed.get()), first.data(),
            last.data()};
  }

  Bytes pageable;
  PinnedBuffer<unsigned char> pinned;
  DeviceBuffer<unsigned char> first, last;
  std::shared_ptr<void> managed;
};

/// Returns the CPU affinity of each host copy thread.
std::vector<cpu_set_t> helperCpus() {
  std::vector<cpu_set_t> sets;
  for (const auto& task : std::filesystem::directory_iterator("/proc/self/task")) {
    std::string name;
    std::ifstream(task.path() / "comm") >> name;
    if (name == "gpuctx-copy")
      sched_getaffinity(std::stoi(task.path().filename()), sizeof(cpu_set_t), &sets.emplace_back());
  }
  return sets;
}

}  // namespace

TEST_CASE("rows of any shape are copied between any two kinds of memory, and padding is preserved",
          "[any][peers]") {
  GpuContext& gpus = allGpus();
  struct Shape {
    std::size_t width, rows, toPitch, fromPitch;
  };
  for (const Shape shape :
       {Shape{1, 1, 1, 1}, {7, 9, 11, 8}, {1001, 1300, 1001, 1024}, {mebi + 5, 2, mebi + 9, mebi + 5}}) {
    const auto size = static_cast<Index>(shape.rows * std::max(shape.toPitch, shape.fromPitch) + 3);
    const Bytes values = randomValues<unsigned char>(size, 1);
    const Bytes before = randomValues<unsigned char>(size, 2);
    Bytes expected = before;
    for (std::size_t row = 0; row < shape.rows; ++row)
      std::copy_n(&values[1 + row * shape.fromPitch], shape.width, &expected[3 + row * shape.toPitch]);
    Places sources(size);
    Places targets(size);
    for (int turn = 0; unsigned char* source : sources.all()) {
      copyBytes(source, values.data(), size);
      for (unsigned char* target : targets.all()) {
        for (const bool async : {false, true}) {
          copyBytes(target, before.data(), size);
          if (async) {
            Device& device = gpus.device(turn++ % gpus.deviceCount());
            copyRowsAsync(target + 3, shape.toPitch, source + 1, shape.fromPitch, shape.width, shape.rows,
                          device.stream());
            device.synchronize();
          } else {
            copyRows(target + 3, shape.toPitch, source + 1, shape.fromPitch, shape.width, shape.rows);
          }
          REQUIRE((read(target, size) == expected));
        }
      }
    }
  }
  CHECK(currentContext() == nullptr);
  CHECK(cudaPeekAtLastError() == cudaSuccess);
}

TEST_CASE("a copy larger than all staging buffers works, from several threads at once", "[any][peers]") {
  Device& last = lastDevice();
  const auto values = randomValues<int>(19 * mebi + 1);
  std::atomic<int> right = 0;
  std::vector<std::jthread> threads(3);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      const DeviceBuffer there(GpuContext::instance().device(0), values);
      right += DeviceBuffer(last, there.span()).toVector() == values;
    });
  }
  threads.clear();
  CHECK(right == 3);
  CHECK(poolUsage(last).stagingBytes <= 256 * mebi);
}

TEST_CASE("copyBytes waits for the default and main streams of both sides", "[any][peers]") {
  Device& last = lastDevice();
  Device& first = GpuContext::instance().device(0);
  for (const Index n : {Index{10}, mebi}) {
    const DeviceBuffer source(first, std::vector(n, 1.0));
    const DeviceBuffer<double> target(last, n);
    for (const bool onMain : {true, false}) {
      for (const DeviceBuffer<double>* buffer : {&source, &target}) {
        const DeviceGuard guard(buffer->device());
        cudaStream_t stream = onMain ? buffer->device().stream() : nullptr;
        delay(stream);
        check(cudaMemsetAsync(buffer->data(), buffer == &source ? onMain : 7, buffer->bytes(), stream));
      }
      copyBytes(target.data(), source.data(), source.bytes());
      CHECK((read(reinterpret_cast<char*>(target.data()), 8 * n) == std::vector<char>(8 * n, onMain)));
    }
    std::vector<double> host(n);
    queue(last.stream(), [&] { std::ranges::fill(host, 5); });
    copyBytes(target.data(), host.data(), target.bytes());
    scale(last, target.data(), n, 2);
    CHECK((target.toVector() == std::vector(n, 10.0)));
  }
}

TEST_CASE("copyBytesAsync is also ordered with the main streams of the other GPUs", "[any][peers]") {
  Device& last = lastDevice();
  Device& first = GpuContext::instance().device(0);
  if (last.ordinal() == 0) SKIP("needs two GPUs");
  for (Device* carrier : {&first, &GpuContext::instance().device(1), &last}) {
    if (carrier->isSlice() && carrier->id() == 1) continue;
    const DeviceBuffer source(first, std::vector(mebi, 1.0));
    const DeviceBuffer<double> target(last, mebi);
    scale(first, source.data(), mebi, 2);
    copyBytesAsync(target.data(), source.data(), source.bytes(), carrier->stream());
    scale(first, source.data(), mebi, 0);
    scale(last, target.data(), mebi, 3);
    CHECK((target.toVector() == std::vector(mebi, 6.0)));
  }
}

TEST_CASE("after their first use, buffers and stream-ordered copies never block the host", "[any][peers]") {
  Device& last = lastDevice();
  Device& first = GpuContext::instance().device(0);
  const Index size = 9 * mebi;
  const PinnedBuffer<char> in(size);
  const PinnedBuffer<char> between(size);
  const PinnedBuffer<char> out(size);
  std::atomic<bool> ran = false;
  const auto roundTrip = [&] {
    const DeviceGuard guard(last);
    const DeviceBuffer<char> here(last, size);
    const DeviceBuffer<char> there(first, size);
    last.orderAfter(first);
    copyBytesAsync(here.data(), in.data(), size, last.stream());
    copyBytesAsync(there.data(), here.data(), size, last.stream());
    copyBytesAsync(between.data(), there.data(), size, last.stream());
    copyBytesAsync(out.data(), between.data(), size, last.stream());
  };
  roundTrip();
  GpuContext::instance().synchronize();
  std::ranges::fill(in, 3);
  if (simulated()) {
    CHECK(countDuring("wait", roundTrip) == 0);
  } else {
    for (int i = 0; i < 10; ++i) delay(last.stream());
    queue(last.stream(), [&] { ran = true; });
    roundTrip();
    CHECK_FALSE(ran);
  }
  last.synchronize();
  CHECK(std::ranges::count(out, 3) == size);
}

TEST_CASE("a bad copy is an error before anything is written", "[any]") {
  Device& device = lastDevice();
  const auto values = randomValues<char>(4 * mebi);
  const DeviceBuffer buffer(device, values);
  std::vector<char> host(64 * mebi);
  char* data = buffer.data();
  CHECK_REJECTED("allocation ends after", copyBytes(data, host.data(), host.size()));
  CHECK_REJECTED("allocation ends after", copyBytesAsync(host.data(), data, host.size(), device.stream()));
  CHECK_REJECTED("partly overlap", copyBytes(data + 1, data, 2));
  CHECK_REJECTED("partly overlap", copyRows(data + 3, 10, data, 10, 4, 100));
  CHECK_REJECTED("partly overlap", copyRows(data, 10, data, 12, 4, 100));
  CHECK_REJECTED("null", copyBytes(data, nullptr, 1));
  CHECK_REJECTED("pitch is 3", copyRows(data, 3, host.data(), 4, 4, 2));
  CHECK_REJECTED("past the end of memory", copyBytes(data, host.data(), -1));
  CHECK_REJECTED("past the end of memory", copyRows(data, 1ULL << 62, host.data(), 8, 8, 5));
  copyBytes(nullptr, nullptr, 0);
  copyBytes(data, data, 100);
  CHECK((buffer.toVector() == values));
  CHECK(std::ranges::count(host, 0) == std::ssize(host));

  copyRows(data + 4, 10, data, 10, 4, 100);  // rows that interleave
  CHECK(read(data + 994, 4) == read(&values[990], 4));
}

TEST_CASE("a copy within the host needs no GPU, and starts none", "[any]") {
  if (passesAlone({})) return;
  const auto values = randomValues<int>(5 * mebi + 3);
  CHECK((read(values.data(), std::ssize(values)) == values));
  std::vector<int> copy(10);
  copyBytesAsync(copy.data(), values.data(), sizeof(int), nullptr);
  CHECK(copy[0] == values[0]);
  if (GpuContext::instance().deviceCount() > 0) CHECK_FALSE(hasContext(0));
}

TEST_CASE("copy threads use the process's CPUs or those that are set, and exit at shutdown", "[any]") {
  if (passesAlone({})) return;
  GpuContext& gpus = allGpus();
  cpu_set_t given{};
  sched_getaffinity(0, sizeof given, &given);
  std::vector<int> cpus;
  for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (CPU_ISSET(cpu, &given)) cpus.push_back(cpu);
  }
  cpu_set_t one{};
  CPU_SET(cpus.front(), &one);
  sched_setaffinity(0, sizeof one, &one);  // as OMP_PROC_BIND does

  const auto values = randomValues<int>(4 * mebi);
  const auto helpersOfCopy = [&] {
    CHECK((DeviceBuffer(gpus.device(0), values).toVector() == values));
    std::this_thread::sleep_for(std::chrono::milliseconds(100));  // each thread sets its own name
    return helperCpus();
  };
  const std::vector<cpu_set_t> helpers = helpersOfCopy();
  if (helpers.empty()) SKIP("needs two CPUs");
  for (const cpu_set_t& set : helpers) CHECK(CPU_EQUAL(&set, &given));
  gpus.setWorkerCPUs({cpus[0], cpus[1]});
  const std::vector<cpu_set_t> fewer = helpersOfCopy();
  REQUIRE(fewer.size() == 1);
  CHECK(CPU_COUNT(fewer.data()) == 2);
  gpus.shutdown();
  CHECK(helperCpus().empty());
  gpus.setWorkerCPUs({cpus[0]});
  CHECK(helpersOfCopy().empty());
}

TEST_CASE("a copy uses a tested peer link if there is one, and otherwise goes through the host",
          "[simulated]") {
  if (passesAlone({"--gpus", "12", "--fault", "corrupt-p2p:1", "--fault", "no-p2p:2"})) return;
  GpuContext& gpus = allGpus();
  const auto values = randomValues<char>(1000);
  const DeviceBuffer source(gpus.device(0), values);
  for (int id = 1; id < 12; ++id) {
    const DeviceBuffer target(gpus.device(id), source.span());
    const long staged = countDuring("bytes-to-host", [&] { copyBytes(target.data(), source.data(), 1000); });
    CHECK(staged == (id <= 2 || id == 11 ? 1000 : 0));
    CHECK(target.toVector() == values);
  }
}

TEST_CASE("pinned staging memory grows on demand, up to its limit", "[simulated]") {
  if (passesAlone({"--gpus", "1"})) return;
  Device& device = lastDevice();
  const std::vector<char> values(2 * mebi, 1);
  const DeviceBuffer<char> buffer(device, 2 * mebi);
  copyBytes(buffer.data(), values.data(), 1000);
  CHECK(poolUsage(device).stagingBytes == 0);
  std::vector<std::jthread> threads(24);
  for (std::jthread& thread : threads)
    thread = std::jthread([&] { DeviceBuffer(device, std::vector<char>(8 * mebi)).toVector(); });
  threads.clear();
  CHECK(poolUsage(device).stagingBytes <= 256 * mebi);
}

TEST_CASE("memory of the user's own pool is copied between any two devices", "[any][peers]") {
  GpuContext& gpus = allGpus();
  const auto values = randomValues<double>(1000);
  const DeviceBuffer ours(gpus.device(0), values);
  const DeviceBuffer<double> back(gpus.device(0), ours.size());
  const DeviceGuard guard(lastDevice());
  void* theirs = nullptr;
  check(cudaMallocAsync(&theirs, ours.bytes(), nullptr));
  copyBytes(theirs, ours.data(), ours.bytes());
  copyBytes(back.data(), theirs, ours.bytes());
  check(cudaFreeAsync(theirs, nullptr));
  CHECK(back.toVector() == values);
}

TEST_CASE("a user's pool that a peer can access is read over the peer link", "[simulated]") {
  if (passesAlone({"--gpus", "2"})) return;
  const DeviceBuffer<char> ours(allGpus().device(0), 100);
  ours.device().openPeer(lastDevice());
  lastDevice().makeCurrent();
  cudaMemPool_t pool = nullptr;
  cudaMemAccessDesc access{};
  access.location.type = cudaMemLocationTypeDevice;
  access.flags = cudaMemAccessFlagsProtReadWrite;
  void* theirs = nullptr;
  check(cudaDeviceGetDefaultMemPool(&pool, 1));
  check(cudaMemPoolSetAccess(pool, &access, 1));
  check(cudaMallocAsync(&theirs, 100, nullptr));
  CHECK(countDuring("bytes-from-peers", [&] { copyBytes(ours.data(), theirs, 100); }) == 100);
  check(cudaFreeAsync(theirs, nullptr));
}
