#include "thread/cpu_quota.hpp"

#include <algorithm>
#include <cstdint>
#include <fstream>

#include "core/text.hpp"

namespace gpuctx::detail {
namespace {

/// With no limit the quota reads "max" in version 2, and -1 in version 1.
std::size_t quotaIn(const std::string& folder) {
  long long quota = 0;
  long long period = 0;
  if (!(std::ifstream(folder + "/cpu.max") >> quota >> period)) {
    std::ifstream(folder + "/cpu.cfs_quota_us") >> quota;
    std::ifstream(folder + "/cpu.cfs_period_us") >> period;
  }
  return quota > 0 && period > 0 ? static_cast<std::size_t>(quota / period) : SIZE_MAX;
}

}  // namespace

std::size_t cpuQuota(const std::string& root) {
  std::size_t least = SIZE_MAX;
  std::ifstream groups(root + "/proc/self/cgroup");
  // A line is ID:CONTROLLERS:PATH, with no controllers in version 2.
  for (std::string id, controllers, path; std::getline(groups, id, ':') &&
                                          std::getline(groups, controllers, ':') &&
                                          std::getline(groups, path);) {
    if (!controllers.empty() && !std::ranges::contains(listEntries(controllers), "cpu")) continue;
    const std::string mount = root + (controllers.empty() ? "/sys/fs/cgroup" : "/sys/fs/cgroup/cpu");
    // In a container the path may be the host's, with the container's own group at the mount point.
    for (std::size_t end = path.size(); end != std::string::npos;
         end = end == 0 ? path.npos : path.rfind('/', end - 1))
      least = std::min(least, quotaIn(mount + path.substr(0, end)));
  }
  return least;
}

}  // namespace gpuctx::detail
