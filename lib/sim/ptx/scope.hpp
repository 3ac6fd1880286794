#pragma once

namespace gpuctx::sim::ptx {

/// The threads with which an operation is atomic or synchronizes; `none` for an ordinary access.
enum class Scope { none, block, gpu, system };

}  // namespace gpuctx::sim::ptx
