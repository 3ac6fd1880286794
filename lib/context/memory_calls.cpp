// The public copies and pinned allocations, which belong to no one device and so start from the context.

#include <gpuctx/buffer.hpp>
#include <gpuctx/copy.hpp>

#include "context/context_state.hpp"
#include "copy/ordered_copy.hpp"
#include "core/bytes.hpp"
#include "memory/pinned_memory.hpp"

namespace gpuctx {

using detail::ContextState;
using detail::Copy;

void copyBytes(void* to, const void* from, std::size_t bytes) { copyRows(to, bytes, from, bytes, bytes, 1); }

void copyBytesAsync(void* to, const void* from, std::size_t bytes, cudaStream_t stream) {
  copyRowsAsync(to, bytes, from, bytes, bytes, 1, stream);
}

void copyRows(void* to, std::size_t toPitch, const void* from, std::size_t fromPitch, std::size_t rowBytes,
              std::size_t rows) {
  if (rowBytes == 0 || rows == 0) return;
  detail::Node& node = ContextState::instance().node();
  detail::copyAndWait(node, Copy::checked(node, to, toPitch, from, fromPitch, rowBytes, rows));
}

void copyRowsAsync(void* to, std::size_t toPitch, const void* from, std::size_t fromPitch,
                   std::size_t rowBytes, std::size_t rows, cudaStream_t stream) {
  if (rowBytes == 0 || rows == 0) return;
  detail::Node& node = ContextState::instance().node();
  detail::copyInStreamOrder(node, Copy::checked(node, to, toPitch, from, fromPitch, rowBytes, rows), stream);
}

std::shared_ptr<void> detail::allocatePinned(Index count, std::size_t elementBytes) {
  const std::size_t bytes = bytesOf(count, elementBytes, "elements");
  if (bytes == 0) return nullptr;
  ContextState& context = ContextState::instance();
  Device* current = context.node().deviceWithCurrentContext();
  const Devices devices = current ? Devices{current} : context.readyOrNone();
  return allocatePinnedMemory(bytes, devices.empty() ? nullptr : devices.front());
}

}  // namespace gpuctx
