#include "kernel_run.hpp"

#include <cstring>

#include "block_memory.hpp"
#include "sim/counters.hpp"
#include "sim/ptx/error.hpp"
#include "sim/report.hpp"
#include "sim/scheduler.hpp"

namespace gpuctx::sim {
namespace {

/// Chosen, not measured.
constexpr int stepsBeforeOthersRun = 16;
constexpr std::size_t gridBarrierBytes = 64;

/// What the clock reads of finished kernels have added to the time.
std::uint64_t skippedNanoseconds = 0;

cudaError_t statusOf(ptx::Fault fault) {
  switch (fault) {
    case ptx::Fault::illegalAddress:
      return cudaErrorIllegalAddress;
    case ptx::Fault::misalignedAddress:
      return cudaErrorMisalignedAddress;
    case ptx::Fault::assertion:
      return cudaErrorAssert;
    case ptx::Fault::deadlock:
      return cudaErrorLaunchTimeout;
    default:
      return cudaErrorLaunchFailure;
  }
}

}  // namespace

KernelRun::KernelRun(Stream& owner, const QueuedWork& queued, Clock clock)
    : launch(queued.work.kernel),
      stream(owner),
      context(*launch->module->context),
      position(queued.position),
      serial(queued.serial),
      firstRelease(++stream.releases),
      startClock(std::make_shared<Clock>(std::move(clock))),
      grid_(launch->kernel.requireCode(), launch->configuration, *this) {
  if (!launch->module->alive() || context.fatal != cudaSuccess) {
    grid_.abandon();
  } else if (launch->isCooperative) {
    gridBarrier_ = find(std::bit_cast<void*>(allocate(gridBarrierBytes)));
    if (!gridBarrier_)
      reportAndExit(fmt::format("{}: there is no memory for its grid barrier", launch->kernel.name));
    grid_.launch.cooperativeWorkspace =
        reinterpret_cast<ptx::Word>(std::memset(gridBarrier_->base, 0, gridBarrierBytes));
  }
}

Progress KernelRun::step() {
  const ptx::Word finishedBefore = grid_.finishedBlocks;
  try {
    grid_.step();
  } catch (const ptx::Error& error) {
    reportAndExit(
        fmt::format("{}: {}; test this kernel on a GPU, with gpuctx simulate --real or GPUCTX_SLICES",
                    launch->kernel.name, error.what()));
  }
  // The other threads of a failed kernel may wait for those that have ended.
  if (!grid_.madeProgress && (error_ != cudaSuccess || context.fatal != cudaSuccess)) grid_.abandon();
  std::erase_if(memories_, [&](const std::shared_ptr<BlockMemory>& memory) {
    const bool hasEnded = grid_.isFinished() || (grid_.kernel.synchronizes && memory.use_count() == 1);
    hasEnded ? memory->finish() : memory->checkAtomics();
    return hasEnded;
  });
  if (grid_.isFinished()) return finish(), Progress::finished;
  if (!grid_.madeProgress) return grid_.mayEndByItself ? Progress::possiblyWaiting : Progress::polling;
  stepsSinceBlockEnded_ = grid_.finishedBlocks > finishedBefore ? 0 : stepsSinceBlockEnded_ + 1;
  if (stepsSinceBlockEnded_ < stepsBeforeOthersRun) return Progress::running;
  stepsSinceBlockEnded_ = 0;
  return Progress::possiblyWaiting;
}

void KernelRun::finish() {
  if (gridBarrier_) release(gridBarrier_);
  countInstructions(context, grid_.threadInstructions);
  skippedNanoseconds += grid_.elapsedNanoseconds;
  for (Context* affected : {&context, stream.context}) {  // they differ in a graph of several GPUs
    if (affected->fatal == cudaSuccess) affected->fatal = error_;
  }
}

void KernelRun::reportDeadlock(double seconds) {
  const auto polled = findNear(lastPolled);
  const ptx::Word waiting = grid_.launch.blockCount() - grid_.finishedBlocks;
  report(fmt::format("{} on GPU {}: deadlock: it has waited {} s{}, and no other work can run{}; "
                     "GPUCTX_SIM_DEADLOCK_SECONDS sets this limit",
                     launch->kernel.name, context.ordinal, seconds,
                     polled ? " for a change of " + describe(*polled, lastPolled) : "",
                     waiting > grid_.launch.maxResidentBlocks
                         ? fmt::format("; only {} of its {} blocks fit on the GPU at once",
                                       grid_.launch.maxResidentBlocks, waiting)
                         : ""),
         fmt::format("deadlock {}", launch->kernel.name));
  error_ = cudaErrorLaunchTimeout;
}

/// Unless the kernel synchronizes, all its blocks have the same clock, and can share their records.
std::shared_ptr<ptx::GlobalMemory> KernelRun::memoryForBlock() {
  if (memories_.empty() || grid_.kernel.synchronizes)
    memories_.push_back(std::make_shared<BlockMemory>(*this, grid_.startedBlocks()));
  return memories_.back();
}

void KernelRun::reportFault(ptx::Fault fault, const ptx::Instruction& where, const std::string& message,
                            int threads) {
  report(fmt::format("{} on GPU {}: {}", launch->kernel.name, context.ordinal, message),
         fmt::format("{} {} {}", launch->kernel.name, static_cast<int>(fault), where.text), threads);
  if (error_ == cudaSuccess) error_ = statusOf(fault);
}

ptx::Word KernelRun::allocate(std::size_t bytes) {
  try {
    const auto allocation = sim::allocate(context, MemoryKind::device, std::max<std::size_t>(bytes, 1));
    allocation->isFromKernel = true;
    return reinterpret_cast<ptx::Word>(allocation->base);
  } catch (const Failure&) {
    return 0;
  }
}

bool KernelRun::free(ptx::Word address) {
  const auto allocation = find(std::bit_cast<void*>(address));
  const bool isValid =
      allocation && allocation->isFromKernel && allocation->base == std::bit_cast<void*>(address);
  if (isValid) release(allocation);
  return isValid;
}

ptx::Word KernelRun::nanoseconds() { return idleNanoseconds() + skippedNanoseconds; }

}  // namespace gpuctx::sim
