#pragma once

#include <array>

#include "copy/copy.hpp"
#include "copy/staging.hpp"
#include "device/physical_gpu.hpp"

namespace gpuctx::detail {

/// Carries copies from a GPU to others through the host, where there is no peer link. Streams wait for each
/// other all the way, and the host for nothing.
class Relay {
 public:
  static constexpr std::size_t stageBytes = std::size_t{2} << 20;
  /// The pinned memory of one GPU's relay.
  static constexpr std::size_t bytes = 3 * stageBytes;

  explicit Relay(Device& device) : out_(device) {}

  /// As if the copy were put on `carrier`.
  static void copy(const Block& block, const PhysicalGpu& to, const PhysicalGpu& from, Queue carrier);
  static std::size_t bytesHeld(const PhysicalGpu& gpu);

 private:
  void send(const Block& block, Queue in, Queue carrier);

  std::mutex mutex_;
  std::array<Stage, bytes / stageBytes> stages_{Stage(stageBytes), Stage(stageBytes), Stage(stageBytes)};
  /// All that has used the stages comes before what is put on it next.
  SideStream out_;
};

}  // namespace gpuctx::detail
