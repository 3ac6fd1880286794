#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace gpuctx::sim {

struct Model {
  std::string_view key;
  std::string_view name;
  int major, minor;
  int sms;
  int clockMHz;
  int memoryClockMHz;
  int busBits;
  int memoryGiB;
  int fp64Ratio;
  int threadsPerSM;
  int sharedKiBPerSM;

  /// 90 for compute capability 9.0.
  int architecture() const { return 10 * major + minor; }
  int blocksPerSM() const { return threadsPerSM / 64; }
  std::size_t sharedBytesPerSM() const { return static_cast<std::size_t>(sharedKiBPerSM) << 10; }
  /// The shared memory that the driver takes in each block.
  std::size_t reservedSharedBytes() const { return major >= 8 ? 1024 : 0; }
  std::size_t maxSharedBytesPerBlock() const { return sharedBytesPerSM() - reservedSharedBytes(); }
};

struct Gpu {
  const Model* model;
  int slot;  ///< its index in the machine, before CUDA_VISIBLE_DEVICES; faults and UUIDs follow it

  std::string uuid() const;
  std::size_t totalBytes() const { return static_cast<std::size_t>(model->memoryGiB) << 30; }
  /// Whether a fault of this kind is set for it, such as "busy", or "fail" with a call's name.
  bool has(std::string_view kind, std::string_view call = {}) const;
};

/// The GPUs that the process sees, by ordinal.
const std::vector<Gpu>& gpus();

/// Whether CUDA_VISIBLE_DEVICES names a GPU twice, which CUDA refuses.
bool visibleListIsInvalid();
bool driverIsMissing();
/// Counts a call; true for the one that "fail-call" names.
bool callShouldFail(const char* name);
/// The call that "fail-call" has failed since the faults were set, or null.
const char* failedCall();

/// Replaces the faults with those of a comma-separated list.
void setFaults(std::string_view list);

}  // namespace gpuctx::sim
