#include <gpuctx/jit.hpp>

#include <dlfcn.h>
#include <nvrtc.h>
#include <sys/resource.h>
#include <csignal>
#include <latch>
#include <thread>

#include "support/errors.hpp"
#include "support/files.hpp"
#include "support/process.hpp"

using namespace gpuctx;
using namespace gpuctx::test;

namespace {

std::string sourceNumber(int number) {
  return "__global__ void store(int* x) { *x = " + std::to_string(number) + "; }";
}

/// Returns true if a new module misses the cache and has to be compiled.
bool compiles(int number, const jit::CompileOptions& options = {}, Version architecture = hopper) {
  const auto module = jit::Module::fromSource(sourceNumber(number), options);
  module.compile(architecture);
  return module.builds().compiled == 1;
}

}  // namespace

/// Overrides NVRTC's function, so that a child process can pretend to have an older compiler.
nvrtcResult nvrtcVersion(int* major, int* minor) {
  const auto real = reinterpret_cast<decltype(&nvrtcVersion)>(dlsym(RTLD_NEXT, "nvrtcVersion"));
  const nvrtcResult status = real(major, minor);
  if (std::getenv("GPUCTX_TEST_OLDER_NVRTC")) --*minor;
  return status;
}

TEST_CASE("16 concurrent requests cause one compilation for each architecture", "[jit]") {
  const auto module = jit::Module::fromSource(sourceNumber(1), {.cacheBytes = 0});
  std::latch start(16);
  {
    std::vector<std::jthread> threads(16);
    for (int i = 0; i < 16; ++i) {
      threads[i] = std::jthread([&, i] {
        start.arrive_and_wait();
        module.compile({8 + i % 2, 0});
      });
    }
  }
  CHECK(module.builds().compiled == 2);
}

TEST_CASE("the cache key includes the text, the options and the architecture", "[jit]") {
  const Folder folder;
  for (const bool first : {true, false}) {
    CHECK(compiles(1) == first);
    CHECK(compiles(2) == first);
    CHECK(compiles(1, {.flags = {"--use_fast_math"}}) == first);
    CHECK(compiles(1, {.instantiate = {"store"}}) == first);
    CHECK(compiles(1, {.architectureSpecific = true}) == first);
    CHECK(compiles(1, {}, {8, 0}) == first);
    CHECK(compiles(1, {.cacheBytes = 0}));
  }
  CHECK(folder.cacheEntries().size() == 6);
}

TEST_CASE("the cache key includes the compiler's version", "[jit]") {
  if (std::getenv("GPUCTX_TEST_CHILD")) {
    CHECK(compiles(1) == (std::getenv("GPUCTX_TEST_OLDER_NVRTC") != nullptr));
    return;
  }
  const Folder folder;
  CHECK(compiles(1));
  passesAlone({});
  passesAlone({}, {"GPUCTX_TEST_OLDER_NVRTC=1"});
}

TEST_CASE("a damaged entry is rebuilt", "[jit]") {
  const Folder folder;
  compiles(2);
  const std::string other = folder.read(folder.cacheEntries().at(0));
  fs::remove(folder.cacheEntries().at(0));
  compiles(1);
  const fs::path entry = folder.cacheEntries().at(0);
  const std::string intact = folder.read(entry);
  std::string flipped = intact;
  flipped[intact.size() / 2] ^= 1;
  for (const std::string& damaged :
       {flipped, intact.substr(0, intact.size() - 1), intact + "x", std::string(), other}) {
    folder.write(entry, damaged);
    CHECK(compiles(1));
    CHECK(!compiles(1));
  }
}

TEST_CASE("the cache stays within its limit, and evicts the least recently used entries", "[jit]") {
  const Folder folder;
  const jit::CompileOptions threeEntries{.cacheBytes = 200 << 10};
  for (int number = 1; number <= 5; ++number) {
    compiles(number, threeEntries);
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
    CHECK(!compiles(1, threeEntries));
  }
  CHECK(folder.cacheEntries().size() == 3);
  CHECK(!compiles(5, threeEntries));
  CHECK(compiles(2, threeEntries));
}

TEST_CASE("a cache that cannot be written only costs time", "[jit]") {
  const Folder folder;
  SECTION("its folder cannot be created") {
    folder.write("gpuctx", "a file");
    CHECK(compiles(1));
    CHECK(compiles(1));
  }
  SECTION("writing stops part way, as on a full disk") {
    rlimit before{};
    getrlimit(RLIMIT_FSIZE, &before);
    const rlimit small{100, before.rlim_max};
    const auto handler = std::signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &small);
    const bool both = compiles(1) && compiles(1);
    setrlimit(RLIMIT_FSIZE, &before);
    std::signal(SIGXFSZ, handler);
    CHECK(both);
    CHECK(folder.cacheEntries().empty());
  }
}

TEST_CASE("processes may race for the cache, also while it is trimmed", "[jit]") {
  if (std::getenv("GPUCTX_TEST_CHILD")) {
    for (int round = 0; round < 12; ++round) CHECK_NOTHROW(compiles(round % 4, {.cacheBytes = 200 << 10}));
    return;
  }
  const Folder folder;
  const Outcome outcome = runProgram({"sh", "-c", R"(seq 4 | xargs -P 4 -I N "$0" "processes may race*")",
                                      fs::read_symlink("/proc/self/exe")},
                                     {"GPUCTX_TEST_CHILD=1"});
  INFO(outcome.output);
  CHECK(outcome.status == 0);
  CHECK(!folder.cacheEntries().empty());
  CHECK(folder.cacheEntries().size() <= 3);
  int hits = 0;
  for (int number = 0; number < 4; ++number) hits += compiles(number) ? 0 : 1;
  CHECK(hits > 0);
}
