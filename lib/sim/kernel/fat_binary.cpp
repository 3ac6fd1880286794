#include "fat_binary.hpp"

#include <dlfcn.h>
#include <fmt/format.h>
#include <algorithm>
#include <cstring>

#include "sim/report.hpp"

namespace gpuctx::sim {
namespace {

struct FatBinaryHeader {
  std::uint32_t magic;
  std::uint16_t version;
  std::uint16_t headerBytes;
  std::uint64_t contentBytes;
};

constexpr std::uint32_t fatBinaryMagic = 0xba55ed50;
constexpr std::uint16_t ptxKind = 1;
constexpr std::uint16_t machineCodeKind = 2;
constexpr std::uint64_t lz4Flag = 0x2000;   // the default of CUDA 12
constexpr std::uint64_t zstdFlag = 0x8000;  // the default of CUDA 13

template <class T>
T readAt(const void* address) {
  T value{};
  std::memcpy(&value, address, sizeof value);
  return value;
}

/// The libraries are loaded on demand, so that the simulator adds none to a program that has no kernels.
template <class Signature>
Signature* decompressor(const char* library, const char* function) {
  void* handle = dlopen(library, RTLD_NOW | RTLD_LOCAL);
  void* address = handle ? dlsym(handle, function) : nullptr;
  if (!address) {
    reportAndExit(
        fmt::format("the program's PTX is compressed, and {} is missing; install it, or compile with "
                    "nvcc --no-compress",
                    library));
  }
  return reinterpret_cast<Signature*>(address);
}

}  // namespace

bool FatBinary::isAt(const void* image) {
  return std::strncmp(static_cast<const char*>(image), reinterpret_cast<const char*>(&fatBinaryMagic),
                      sizeof fatBinaryMagic) == 0;
}

bool FatBinary::runsMachineCode(const Model& model, int architecture) {
  return architecture / 10 == model.major && architecture % 10 <= model.minor;
}

FatBinary::FatBinary(const void* image) {
  if (!isAt(image))
    reportAndExit("the program's device code is in a format that the simulator does not know");
  const auto header = readAt<FatBinaryHeader>(image);
  const char* next = static_cast<const char*>(image) + header.headerBytes;
  for (const char* end = next + header.contentBytes; end - next >= std::ptrdiff_t{sizeof(Entry)};) {
    const auto entry = readAt<Entry>(next);
    if (entry.headerBytes < sizeof(Entry)) break;
    entries_.emplace_back(entry, next + entry.headerBytes);
    next += entry.headerBytes + entry.paddedBytes;
  }
}

bool FatBinary::runsOn(const Model& model) const {
  return std::ranges::any_of(entries_, [&](const auto& pair) {
    const Entry& entry = pair.first;
    return entry.kind == ptxKind
               ? entry.architecture <= model.architecture()
               : entry.kind == machineCodeKind && runsMachineCode(model, entry.architecture);
  });
}

int FatBinary::ptxArchitectureFor(const Model& model) const {
  int best = 0;
  // The newest that is not newer than the GPU, or else the oldest.
  const auto distance = [own = model.architecture()](int other) {
    return std::pair(other > own, std::abs(other - own));
  };
  for (const auto& [entry, payload] : entries_) {
    if (entry.kind == ptxKind && (best == 0 || distance(entry.architecture) < distance(best)))
      best = entry.architecture;
  }
  return best;
}

std::string FatBinary::ptx(int architecture) const {
  for (const auto& [entry, payload] : entries_) {
    if (entry.kind != ptxKind || entry.architecture != architecture) continue;
    if (!(entry.flags & (zstdFlag | lz4Flag))) return {payload, strnlen(payload, entry.paddedBytes)};
    std::string text(entry.uncompressedBytes, '\0');
    const std::size_t bytes =
        entry.flags & zstdFlag
            ? decompressor<std::size_t(void*, std::size_t, const void*, std::size_t)>(
                  "libzstd.so.1", "ZSTD_decompress")(text.data(), text.size(), payload, entry.compressedBytes)
            : decompressor<int(const char*, char*, int, int)>("liblz4.so.1", "LZ4_decompress_safe")(
                  payload, text.data(), static_cast<int>(entry.compressedBytes),
                  static_cast<int>(text.size()));
    if (bytes > text.size())
      reportAndExit("the program's PTX cannot be decompressed; compile with nvcc --no-compress");
    text.resize(strnlen(text.data(), bytes));
    return text;
  }
  return {};
}

}  // namespace gpuctx::sim
