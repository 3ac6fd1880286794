#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "sim/machine.hpp"

namespace gpuctx::sim {

/// The container in which nvcc stores a translation unit's machine code and PTX for several architectures.
class FatBinary {
 public:
  static bool isAt(const void* image);
  /// Whether a GPU can run machine code for an architecture, given as 90 for sm_90.
  static bool runsMachineCode(const Model& model, int architecture);

  /// It refers to the image, which must outlive it.
  explicit FatBinary(const void* image);

  /// Whether a real GPU of this model could run it.
  bool runsOn(const Model& model) const;
  /// The architecture of the PTX that is closest to what the model would run, or 0 if there is no PTX.
  int ptxArchitectureFor(const Model& model) const;
  std::string ptx(int architecture) const;

 private:
  /// The header of one image. NVIDIA does not document it.
  struct Entry {
    std::uint16_t kind;
    std::uint16_t version;
    std::uint32_t headerBytes;
    std::uint64_t paddedBytes;
    std::uint32_t compressedBytes;
    std::uint32_t optionsOffset;
    std::uint32_t codeVersion;
    std::int32_t architecture;
    std::uint64_t nameOffsetAndBytes;
    std::uint64_t flags;
    std::uint64_t reserved;
    std::uint64_t uncompressedBytes;
  };

  std::vector<std::pair<Entry, const char*>> entries_;  ///< with their payloads
};

}  // namespace gpuctx::sim
