#include <sched.h>
#include <unistd.h>
#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <fstream>
#include <stdexcept>

#include "thread/fifo_mutex.hpp"
#include "thread/host_thread_pool.hpp"
#include "thread/worker.hpp"

namespace gpuctx::detail {
namespace {

bool isAsleep(pid_t thread) {
  std::string line;
  std::getline(std::ifstream("/proc/self/task/" + std::to_string(thread) + "/stat"), line);
  return line.contains(") S ");
}

}  // namespace

TEST_CASE("a FifoMutex is granted in order of arrival, even against a thread that locks it again") {
  FifoMutex mutex;
  std::vector<int> order;
  std::vector<std::jthread> threads;
  std::array<std::atomic<pid_t>, 4> ids{};
  mutex.lock();
  for (int i = 0; i < 4; ++i) {
    threads.emplace_back([&, i] {
      ids[i] = gettid();
      const std::lock_guard lock(mutex);
      order.push_back(i);
    });
    while (ids[i] == 0 || !isAsleep(ids[i])) std::this_thread::yield();
  }
  mutex.unlock();
  const std::lock_guard lock(mutex);
  CHECK(order == std::vector{0, 1, 2, 3});
}

TEST_CASE("a HostThreadPool runs each task once for several callers, also after it was stopped") {
  HostCpus cpus;
  HostThreadPool pool(cpus);
  for (int round = 0; round < 2; ++round) {
    std::vector<std::atomic<int>> calls(1000);
    const auto submitAll = [&] { pool.forEach(calls.size(), [&](std::size_t task) { ++calls[task]; }); };
    std::jthread other(submitAll);
    submitAll();
    other.join();
    CHECK(std::ranges::all_of(calls, [](int count) { return count == 2; }));
    pool.stop();
  }
}

TEST_CASE("on one CPU a HostThreadPool has no threads, and its caller does the work") {
  HostCpus cpus;
  cpus.set(std::array{cpus.list().front()});
  HostThreadPool pool(cpus);
  CHECK(pool.size() == 0);
  std::size_t sum = 0;
  TaskGroup group(10, [&](std::size_t task) { sum += task; });
  pool.submit(group);
  pool.poll([&] { return group.isDone(); }, [] { return false; });
  CHECK(sum == 45);
}

TEST_CASE("forEach throws a task's exception, and the pool stays usable") {
  HostCpus cpus;
  HostThreadPool pool(cpus);
  const auto failAtSeven = [](std::size_t task) {
    if (task == 7) throw std::range_error("seven");
  };
  CHECK_THROWS_AS(pool.forEach(100, failAtSeven), std::range_error);
  CHECK_NOTHROW(pool.forEach(7, failAtSeven));
}

TEST_CASE("a Worker runs each task on its own thread and CPU, however it waits") {
  HostCpus cpus;
  const int cpu = cpus.list().back();
  Worker worker({cpu});
  const std::thread::id caller = std::this_thread::get_id();
  std::size_t sum = 0;
  const Worker::Task task = [&](std::size_t index) {
    if (std::this_thread::get_id() != caller && sched_getcpu() == cpu) sum += index;
  };
  for (const WaitMode mode : {WaitMode::spin, WaitMode::yield, WaitMode::sleep}) {
    for (std::size_t i = 0; i < 100; ++i) {
      worker.start(task, i, mode);
      worker.wait();
    }
  }
  CHECK(sum == 3 * 4950UL);
}

}  // namespace gpuctx::detail
