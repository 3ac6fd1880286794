#pragma once

#include <span>

#include "cuda/stream_ref.hpp"
#include "run/job.hpp"

namespace gpuctx::detail {

/// If one part's main or per-thread stream is being captured, the work of the others would run at once, and
/// be missing from the graph. So their streams are forked from that one, and joined to it again. A main
/// stream that the user has put into a capture is left as it is.
class CaptureBranches {
 public:
  /// Forks. The parts' devices have their main streams.
  explicit CaptureBranches(std::span<const Part> parts);

  void join() const;

 private:
  std::span<const Part> parts_;
  Fork fork_;
};

}  // namespace gpuctx::detail
