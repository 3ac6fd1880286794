#pragma once

#include <gpuctx/export.hpp>
#include <gpuctx/range.hpp>

#include <cstdio>
#include <functional>
#include <string>

namespace gpuctx {

/// A `LoopOptions::progress` callback that draws a bar with the time left. Where `out` is not a terminal it
/// prints a line at every tenth of the way instead, so that a log stays short.
GPUCTX_API std::function<void(Index done, Index n)> progressBar(std::string label = {},
                                                                std::FILE* out = stderr);

}  // namespace gpuctx
