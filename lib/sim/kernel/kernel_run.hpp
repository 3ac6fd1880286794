#pragma once

#include "kernel_launch.hpp"
#include "sim/ptx/grid.hpp"

namespace gpuctx::sim {

class BlockMemory;

/// The outcome of a step of some work.
enum class Progress {
  finished,
  running,
  possiblyWaiting,  ///< it is busy, but no block has ended for a long time
  polling,          ///< only other work or the host can let it go on
};

/// A kernel that has started. It connects the interpreter to the simulated GPU.
class KernelRun final : private ptx::Environment {
 public:
  /// `clock` is all that is ordered before the kernel.
  KernelRun(Stream& owner, const QueuedWork& queued, Clock clock);

  Progress step();
  /// Reports that it has polled for this long, and makes it fail.
  void reportDeadlock(double seconds);

  const std::shared_ptr<const KernelLaunch> launch;
  Stream& stream;
  Context& context;
  const std::uint64_t position;
  const std::uint64_t serial;
  /// The release that stands for the kernel's start. See Note [Flags].
  const std::uint64_t firstRelease;
  const std::shared_ptr<const Clock> startClock;
  Clock acquired;
  bool wroteHostMemory = false;
  /// Where it last read with a volatile or atomic access.
  std::uintptr_t lastPolled = 0;

 private:
  std::shared_ptr<ptx::GlobalMemory> memoryForBlock() override;
  void reportFault(ptx::Fault fault, const ptx::Instruction& where, const std::string& message,
                   int threads) override;
  ptx::Word allocate(std::size_t bytes) override;
  bool free(ptx::Word address) override;
  ptx::Word nanoseconds() override;
  void finish();

  ptx::Grid grid_;
  std::vector<std::shared_ptr<BlockMemory>> memories_;
  std::shared_ptr<Allocation> gridBarrier_;
  cudaError_t error_ = cudaSuccess;
  int stepsSinceBlockEnded_ = 0;
};

}  // namespace gpuctx::sim
