#include "data/transfer.hpp"

#include <limits>

#include "context/context_state.hpp"
#include "data/lane.hpp"
#include "data/relay.hpp"

namespace gpuctx::detail {

Transfer Transfer::of(const Block& block) {
  return {block, locate(block.to, block.toExtent(), "the target of a copy"),
          locate(block.from, block.fromExtent(), "the source of a copy")};
}

void queuePlain(const Block& block, Queue queue) {
  const ContextScope scope(queue.context);
  constexpr std::size_t largestPitch = std::numeric_limits<int>::max();
  if (block.rows > 1 && std::max(block.toPitch, block.fromPitch) <= largestPitch) {
    return check(cudaMemcpy2DAsync(block.to, block.toPitch, block.from, block.fromPitch, block.width,
                                   block.rows, cudaMemcpyDefault, queue.stream),
                 "copying");
  }
  for (std::size_t row = 0; row < block.rows; ++row) {
    check(cudaMemcpyAsync(block.to + row * block.toPitch, block.from + row * block.fromPitch, block.width,
                          cudaMemcpyDefault, queue.stream),
          "copying");
  }
}

bool isWorthStaging(const Transfer& transfer) {
  constexpr std::size_t leastBytes = std::size_t{1} << 20;
  return (transfer.isPageableUpload() || transfer.isPageableDownload()) &&
         transfer.block.bytes() >= leastBytes && ContextState::instance().runner.crew.size() > 0;
}

void queueTransfer(const Transfer& transfer, Device& device, Queue queue) {
  if (transfer.crossesGpus()) {
    const bool pulls = transfer.to.gpu->ordinal == device.ordinal();
    const Location& other = pulls ? transfer.from : transfer.to;
    if (!isCoveredByLink(device, pulls ? transfer.block.from : transfer.block.to, other) ||
        !device.openPeer(deviceOn(*other.gpu)).direct())
      return Relay::copy(transfer.block, *transfer.to.gpu, *transfer.from.gpu, queue);
  }
  if (!isWorthStaging(transfer) || isCaptured(queue)) {
    queuePlain(transfer.block, queue);
    // CUDA does not promise to be done with pageable memory.
    const bool mayLag = transfer.to.kind == Memory::pageable ||
                        (transfer.from.kind == Memory::pageable && !readsPageableAtOnce(device));
    if (mayLag && !isCaptured(queue)) waitFor(queue);
    return;
  }
  const DeviceGuard guard(device);
  Lane lane(device, transfer.isPageableUpload() ? Direction::up : Direction::down, queue.stream,
            transfer.block.bytes());
  lane.push(transfer);
  lane.flush();
}

}  // namespace gpuctx::detail
