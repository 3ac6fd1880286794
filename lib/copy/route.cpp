#include "copy/route.hpp"

#include <limits>

#include "copy/copy_queue.hpp"
#include "copy/copy_via_host.hpp"

namespace gpuctx::detail {

void enqueueCudaCopy(const Copy& copy, StreamRef stream) {
  const ContextScope scope(stream.context);
  const auto& [to, from, width, rows] = copy;
  constexpr std::size_t maxPitch = std::numeric_limits<int>::max();
  if (rows > 1 && std::max(to.pitch, from.pitch) <= maxPitch) {
    return check(cudaMemcpy2DAsync(to.data, to.pitch, from.data, from.pitch, width, rows, cudaMemcpyDefault,
                                   stream.handle),
                 "copying");
  }
  for (std::size_t row = 0; row < rows; ++row) {
    check(cudaMemcpyAsync(to.data + row * to.pitch, from.data + row * from.pitch, width, cudaMemcpyDefault,
                          stream.handle),
          "copying");
  }
}

bool isWorthStaging(const Copy& copy) {
  return (copy.isPageableUpload() || copy.isPageableDownload()) && copy.bytes() >= tuning::minStagedBytes &&
         copy.gpu()->node.hostThreads.size() > 0;
}

void enqueueCopy(const Copy& copy, Device& device, StreamRef stream) {
  if (copy.bytes() == 0) return;
  if (copy.isPiecewise()) {
    for (const Copy& piece : copy.splitAtRegistrations()) enqueueCopy(piece, device, stream);
    return;
  }
  if (copy.crossesGpus()) {
    const MemoryRef& remote = copy.to.gpu->ordinal == device.ordinal() ? copy.from : copy.to;
    if (!remote.isAccessibleToPeer(device) || !device.openPeer(remote.gpu->deviceForThisThread()).direct())
      return enqueueCopyViaHost(copy, stream);
  }
  if (!isWorthStaging(copy) || stream.isCapturing()) {
    enqueueCudaCopy(copy, stream);
    // CUDA does not promise to be done with pageable memory.
    const bool mayBePending = copy.to.kind == MemoryKind::pageable ||
                              (copy.from.kind == MemoryKind::pageable && !readsPageableAtOnce(device));
    if (mayBePending && !stream.isCapturing()) stream.synchronize();
    return;
  }
  CopyQueue queue(device, copy.isPageableUpload() ? Direction::upload : Direction::download, stream,
                  copy.bytes());
  queue.push(copy);
  CopyQueue::flush(std::array{&queue});
}

}  // namespace gpuctx::detail
