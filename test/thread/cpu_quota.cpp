#include "thread/cpu_quota.hpp"

#include <catch2/catch_test_macros.hpp>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <map>

namespace {

namespace fs = std::filesystem;

/// The quota of a made-up system with these files.
std::size_t quotaWith(const std::map<std::string, std::string>& files) {
  std::string root = fs::temp_directory_path() / "gpuctx XXXXXX";
  REQUIRE(mkdtemp(root.data()));
  for (const auto& [name, text] : files) {
    fs::create_directories(fs::path(root + name).parent_path());
    std::ofstream(root + name) << text << '\n';
  }
  const std::size_t quota = gpuctx::detail::cpuQuota(root);
  fs::remove_all(root);
  return quota;
}

}  // namespace

TEST_CASE("the CPU quota is the least of a control group's and its ancestors'") {
  CHECK(quotaWith({}) == SIZE_MAX);
  CHECK(quotaWith({{"/proc/self/cgroup", "0::/"}, {"/sys/fs/cgroup/cpu.max", "max 100000"}}) == SIZE_MAX);
  CHECK(quotaWith({{"/proc/self/cgroup", "0::/"}, {"/sys/fs/cgroup/cpu.max", "250000 100000"}}) == 2);
  CHECK(quotaWith({{"/proc/self/cgroup", "0::/slurm/job:7/step"},
                   {"/sys/fs/cgroup/slurm/cpu.max", "800000 100000"},
                   {"/sys/fs/cgroup/slurm/job:7/cpu.max", "100000 100000"},
                   {"/sys/fs/cgroup/slurm/job:7/step/cpu.max", "max 100000"}}) == 1);
  CHECK(quotaWith({{"/proc/self/cgroup", "5:cpuset:/other\n4:cpu,cpuacct:/docker/a1"},
                   {"/sys/fs/cgroup/cpu/other/cpu.cfs_quota_us", "100000"},
                   {"/sys/fs/cgroup/cpu/other/cpu.cfs_period_us", "100000"},
                   {"/sys/fs/cgroup/cpu/cpu.cfs_quota_us", "300000"},
                   {"/sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000"}}) == 3);
}
