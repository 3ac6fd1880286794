// The members of Device that create no CUDA context.

#include <gpuctx/device.hpp>

#include <algorithm>
#include <ostream>

#include "core/errors.hpp"
#include "device/device_state.hpp"

namespace gpuctx {
namespace {

double inGiB(std::size_t bytes) { return static_cast<double>(bytes) / (1 << 30); }

void validateBlockSize(const Device& device, int threads) {
  const int limit = device.properties().maxThreadsPerBlock;
  if (threads < 1 || threads > limit) {
    detail::throwInvalid("a block of {} threads requested, but GPU {} allows 1 to {}", threads, device.id(),
                         limit);
  }
}

}  // namespace

int Device::ordinal() const { return state_.gpu.ordinal; }
std::string_view Device::uuid() const { return state_.gpu.uuid; }
std::string_view Device::name() const { return state_.name; }
bool Device::isSlice() const { return !state_.groups.empty(); }
const cudaDeviceProp& Device::properties() const { return state_.properties; }
Version Device::computeCapability() const { return state_.gpu.ratings.capability; }
double Device::clockRate() const { return 1e3 * state_.gpu.ratings.clockKHz; }
int Device::coresPerSM() const { return state_.scores.coresPerSM; }
int Device::cores() const { return coresPerSM() * properties().multiProcessorCount; }
double Device::score(Score kind) const { return state_.scores.peak[detail::indexOf(kind)]; }
bool Device::scoreIsEstimate(Score kind) const { return state_.scores.estimated[detail::indexOf(kind)]; }
int Device::blockSize() const { return state_.blockSize; }

void Device::setBlockSize(int threads) {
  validateBlockSize(*this, threads);
  state_.blockSize = threads;
}

LaunchSize Device::launchSize(Index n, int threads) const {
  validateBlockSize(*this, threads);
  const Index limit = Index{properties().maxGridSize[0]} * threads;
  if (n < 0 || n > limit) {
    detail::throwInvalid("a launch for {} items requested, but with blocks of {} GPU {} allows 0 to {}", n,
                         threads, id(), limit);
  }
  return {static_cast<unsigned>(std::max<Index>(1, (n + threads - 1) / threads)),
          static_cast<unsigned>(threads)};
}

std::ostream& operator<<(std::ostream& out, const Device& device) {
  return out << fmt::format("GPU {}: {}, {} SMs, {:.1f} GiB, {}{:.1f} TFLOP/s", device.id(), device.name(),
                            device.properties().multiProcessorCount,
                            inGiB(device.properties().totalGlobalMem),
                            device.scoreIsEstimate() ? "about " : "", device.computePerf() / 1e12);
}

std::ostream& operator<<(std::ostream& out, MemoryInfo memory) {
  return out << fmt::format("{:.1f} of {:.1f} GiB used, {:.1f} GiB free",
                            inGiB(memory.totalBytes - memory.freeBytes), inGiB(memory.totalBytes),
                            inGiB(memory.freeBytes));
}

std::ostream& operator<<(std::ostream& out, Version version) {
  return out << fmt::format("{}.{}", version.major, version.minor);
}

std::string propertyTable(const Device& device) {
  const cudaDeviceProp& p = device.properties();
  std::string table = fmt::format("GPU {}: {}\n", device.id(), device.name());
  const auto row = [&](std::string_view label, const auto& value, std::string_view unit = {}) {
    table += fmt::format("  {:<28}{}{}\n", label, value, unit);
  };
  row("UUID", device.uuid());
  row("Compute capability", fmt::format("{}.{}", p.major, p.minor));
  row("Clock rate", device.clockRate() / 1e6, " MHz");
  row("Global memory", p.totalGlobalMem >> 20, " MiB");
  row("Constant memory", p.totalConstMem >> 10, " KiB");
  row("Managed memory", p.managedMemory ? "yes" : "no");
  row("SMs", p.multiProcessorCount);
  row("Cores per SM", device.coresPerSM());
  row("Cores", device.cores());
  row("Threads per SM", p.maxThreadsPerMultiProcessor);
  row("Blocks per SM", p.maxBlocksPerMultiProcessor);
  row("Shared memory per SM", p.sharedMemPerMultiprocessor >> 10, " KiB");
  row("Threads per block", p.maxThreadsPerBlock);
  row("Registers per block", p.regsPerBlock);
  row("Shared memory per block", p.sharedMemPerBlock >> 10, " KiB");
  row("Warp size", p.warpSize);
  row("Largest block", fmt::to_string(fmt::join(p.maxThreadsDim, " x ")));
  row("Largest grid", fmt::to_string(fmt::join(p.maxGridSize, " x ")));
  row("Largest pitch", p.memPitch, " bytes");
  row("Texture alignment", p.textureAlignment, " bytes");
  return table;
}

}  // namespace gpuctx
