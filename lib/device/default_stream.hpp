#pragma once

#include <span>
#include <vector>

#include "cuda/stream_ref.hpp"

// Note [Default streams]
// A whole GPU's main stream is a blocking stream. CUDA orders it with the legacy default stream, and a wait
// for the legacy stream is a wait for both. In two cases gpuctx has to order them with events:
// - A slice's stream cannot be a blocking one. It is ordered with the legacy stream, and through that with
//   every per-thread default stream.
// - A per-thread default stream is itself just another blocking stream. A whole GPU's main stream is ordered
//   with that of the calling thread only, so other threads' streams keep running.
// Two streams of which only one is being captured are not ordered; but see CaptureBranches.

namespace gpuctx::detail {

/// Whether any code in the process was compiled with per-thread default streams.
bool usesPerThreadStreams();

/// A stream that the user passed. Null means the current context's legacy stream, which is ordered with every
/// per-thread stream, or this thread's per-thread stream while that is being captured.
StreamRef resolveStream(cudaStream_t stream);

/// The default stream that gpuctx has to order with the device's main stream; null if CUDA does that.
cudaStream_t unorderedDefaultStream(const Device& device);

/// Whether CUDA itself orders the device's streams with the legacy stream.
inline bool hasBlockingStreams(const Device& device) {
  return unorderedDefaultStream(device) != cudaStreamLegacy;
}

/// The main streams of these devices, which are created if necessary.
std::vector<StreamRef> mainStreamsOf(std::span<Device* const> devices);

/// For a write that the user cannot see, and so cannot wait for. All blocking streams and the device's
/// leases, later ones too, wait for what is on the main stream now.
void orderAllStreamsAfterMain(Device& device);

/// The host waits for the devices' main streams and for this thread's default stream on each. On a whole GPU
/// it does not wait for leases. It skips those of `others` whose main stream is missing or in a capture.
void synchronizeMainAndDefaultStreams(std::span<Device* const> own, std::span<Device* const> others);

}  // namespace gpuctx::detail
