#pragma once

#include <thread>
#include <vector>

#include "work.hpp"

namespace gpuctx::sim {

/// A graph, while it is captured and afterwards.
struct Graph {
  struct Node {
    Work work;
    std::uint64_t stream;
    std::uint64_t position;
    Clock after;
  };
  std::vector<Node> nodes;
  cudaStreamCaptureMode mode = cudaStreamCaptureModeGlobal;
  std::thread::id thread;
  std::uint64_t origin = 0;
  unsigned long long id = 0;
  bool open = true;
  bool invalidated = false;
};

}  // namespace gpuctx::sim
