#pragma once

#include <gpuctx/export.hpp>
#include <gpuctx/range.hpp>

#include <cstdio>
#include <functional>
#include <string>

namespace gpuctx {

/// Returns a callback for `LoopOptions::progress` that draws a progress bar with the remaining time. If `out`
/// is not a terminal, it prints one line for every 10% instead, to keep logs short.
GPUCTX_API std::function<void(Index done, Index n)> progressBar(std::string label = {},
                                                                std::FILE* out = stderr);

}  // namespace gpuctx
