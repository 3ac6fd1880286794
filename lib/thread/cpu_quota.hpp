#pragma once

#include <cstddef>
#include <string>

namespace gpuctx::detail {

/// How many whole CPUs' worth of time the process's control group and its ancestors allow, in version 1 or 2;
/// SIZE_MAX for no limit. `root` is the folder that holds proc/ and sys/.
std::size_t cpuQuota(const std::string& root);

}  // namespace gpuctx::detail
