#include "copy/copy_via_host.hpp"

#include <optional>

#include "copy/route.hpp"
#include "cuda/side_stream.hpp"
#include "device/device_state.hpp"

namespace gpuctx::detail {
namespace {

/// Each buffer holds two pieces, so that one can be written while the other is read.
constexpr std::size_t pieceBytes = StagingPool::bufferBytes / 2;
constexpr std::size_t slotCount = 2 * StagingPool::reservedBuffers;

/// They are not the CopyStreams, since a copy from the host must not wait for other GPUs.
struct ViaHostStreams {
  explicit ViaHostStreams(Device& device) : upload(device), download(device) {}
  static ViaHostStreams& of(const PhysicalGpu& gpu) {
    return DeviceState::of(*gpu.devices.front()).objects.get<ViaHostStreams>();
  }

  SideStream upload;
  SideStream download;
};

}  // namespace

void enqueueCopyViaHost(const Copy& copy, StreamRef stream) {
  if (stream.isCapturing()) {
    throwInvalid("a copy from GPU {} to GPU {} goes through the host, and so cannot be captured in a graph",
                 copy.from.gpu->devices.front()->id(), copy.to.gpu->devices.front()->id());
  }
  const StreamRef upload = ViaHostStreams::of(*copy.to.gpu).upload;
  const StreamRef download = ViaHostStreams::of(*copy.from.gpu).download;
  StagingPool& pool = copy.from.gpu->stagingPool;
  const std::lock_guard lock(pool.reservedMutex);
  std::array<std::optional<Event>, slotCount> uploaded;
  synchronizeOnError(std::array{download, upload}, [&] {
    download.wait(stream);
    const std::size_t count = copy.pieceCount(pieceBytes);
    for (std::size_t i = 0; i < count; ++i) {
      const std::size_t slot = i % slotCount;
      std::byte* staged = pool.reserved(slot / 2).data + slot % 2 * pieceBytes;
      if (const std::optional<Event>& previous = uploaded[slot]) download.wait(*previous);
      const Copy piece = copy.piece(i, pieceBytes);
      enqueueCudaCopy(piece.into(staged), download);
      upload.wait(download);
      enqueueCudaCopy(piece.outOf(staged), upload);
      const Event& done = uploaded[slot].emplace(upload);
      if (i + 1 < count) continue;
      stream.wait(done);
      download.wait(done);  // before the next copy overwrites the buffers
    }
  });
}

}  // namespace gpuctx::detail
