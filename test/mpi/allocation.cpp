// What a call does when operator new fails on one rank.

#include <dlfcn.h>
#include <cstdlib>
#include <functional>
#include <map>
#include <new>

#include "mpi/world.hpp"

using namespace gpuctx;
using namespace gpuctx::test;

namespace {

/// Counts this thread's allocations. Those whose numbers are in `failing` throw.
struct Shortage {
  Range failing;
  Index allocations = 0;
};
thread_local Shortage shortage;

/// This excludes MPI, the simulator, and the libraries below gpuctx-mpi.
bool isClusterCode(const void* address) {
  Dl_info caller{};
  Dl_info program{};
  dladdr(address, &caller);
  dladdr(reinterpret_cast<const void*>(&isClusterCode), &program);
  return caller.dli_fbase == program.dli_fbase ||
         std::string_view(caller.dli_fname).contains("libgpuctx-mpi");
}

/// A call that runs the user's code reports the failure as an Error that mentions bad_alloc.
bool runsOutOfMemory(Range failing, bool runsUserCode, const std::function<void()>& call) {
  shortage = {failing};
  try {
    call();
    shortage.failing = {};
    return false;
  } catch (const std::bad_alloc&) {
    shortage.failing = {};
  } catch (const Error& error) {
    shortage.failing = {};
    CHECK(runsUserCode);
    CHECK_THAT(error.what(), ContainsSubstring("bad_alloc"));
  }
  return true;
}

}  // namespace

void* operator new(std::size_t bytes) {
  if (!shortage.failing.empty() && isClusterCode(__builtin_return_address(0))) {
    const Index number = shortage.allocations++;
    if (number >= shortage.failing.begin && number < shortage.failing.end) throw std::bad_alloc();
  }
  if (void* memory = std::malloc(std::max<std::size_t>(bytes, 1))) return memory;
  throw std::bad_alloc();
}
[[gnu::noinline]] void operator delete(void* memory) noexcept { std::free(memory); }
[[gnu::noinline]] void operator delete(void* memory, std::size_t /*bytes*/) noexcept { std::free(memory); }

TEST_CASE("a rank that runs out of memory at any point of a call gets std::bad_alloc, and hangs none",
          "[allocation]") {
  const bool staysShort = GENERATE(false, true);
  const int victim = lastWithGpu();
  const mpi::Cluster cluster(MPI_COMM_WORLD, {.node = world().rank() / 2});
  constexpr Index n = 100;
  ReplicatedArray<double> whole(n);
  std::vector<double> values(n, 1.0);
  whole.broadcast(values);
  const std::array splits{cluster.split(n), cluster.split(n, {.granularity = n})};
  SpreadArray<double> u(splits[0], {.halo = 1, .periodic = true});
  const auto own = [&] { return std::span(values).first(u.size()); };
  cluster.scatter(own(), u);
  mpi::Balancer balancer(cluster, n);
  const auto beSlowOnVictim = [&](Device& device, Range mine) {
    takeTime(device, std::chrono::microseconds((cluster.rank() == victim ? 40 : 10) * mine.size()));
  };
  const auto mistake = [&] {
    try {
      cluster.sumTo(cluster.rank() == victim ? -1 : 0, whole);
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch)
    }
  };
  const std::map<std::string, std::function<void()>> calls{
      {"Cluster", [&] { mpi::Cluster(MPI_COMM_WORLD); }},
      {"split", [&] { cluster.split(n); }},
      {"Balancer", [&] { mpi::Balancer(cluster, n); }},
      {"sum", [&] { cluster.sum(splits[0], [](Device&, Range) { return 1; }); }},
      {"run", [&] { balancer.run(beSlowOnVictim); }},
      {"rebalance", [&] { rebalance(balancer, u); }},
      {"sumTo", [&] { cluster.sumTo(victim, whole); }},
      {"broadcast", [&] { cluster.broadcast(victim, whole); }},
      {"allGather", [&] { cluster.allGather(u, whole); }},
      {"gather", [&] { cluster.gather(victim, u, values); }},
      {"scatter", [&] { cluster.scatter(own(), u); }},
      {"dot", [&] { cluster.dot(u, u); }},
      {"norm", [&] { cluster.norm(u); }},
      {"moveTo", [&] { cluster.moveTo(u, splits[1]); }},
      {"a mistake", mistake}};
  for (const auto& [name, call] : calls) {
    for (Index first = 0;; ++first) {
      CAPTURE(name, first);
      if (name == "rebalance") {
        balancer = mpi::Balancer(cluster, n);
        balancer.run(beSlowOnVictim);
      }
      const Range failing =
          cluster.rank() == victim ? Range{first, staysShort ? INT64_MAX : first + 1} : Range{};
      const bool failed = runsOutOfMemory(failing, name == "sum" || name == "run", call);
      // This uses MPI directly, so it would hang if a rank were still in the call.
      const bool reached = ofAllRanks(std::vector{shortage.allocations})[victim] > first;
      if (cluster.rank() == victim || !reached) CHECK(failed == reached);
      if (reached) continue;
      CHECK(first > 0);
      break;
    }
    CHECK(cluster.sum(balancer.split(), [](Device&, Range mine) { return mine.size(); }) == n);
    CHECK(cluster.dot(u, u) == n);
  }
}
