#include "copy/route.hpp"

#include <limits>

#include "context/context_state.hpp"
#include "copy/copy_queue.hpp"
#include "copy/copy_via_host.hpp"

namespace gpuctx::detail {

Transfer Transfer::of(const Block& block) {
  return {block, locate(block.to, block.toExtent(), "the target of a copy"),
          locate(block.from, block.fromExtent(), "the source of a copy")};
}

std::vector<Transfer> Transfer::pieces() const {
  // The location of a side's next piece, and the most bytes that it can span.
  const auto next = [](const Location& side, const std::byte* address) {
    const std::size_t bytes = side.isPiecewise ? pinnedBytesFrom(address) : 0;
    if (bytes > 0) return std::pair(Location{Memory::pinned}, bytes);
    return std::pair(side.isPiecewise ? Location{} : side, std::size_t{SIZE_MAX});
  };
  std::vector<Transfer> list;
  for (std::size_t row = 0, offset = 0; row < block.rows;) {
    Block piece = block;
    piece.to += row * block.toPitch + offset;
    piece.from += row * block.fromPitch + offset;
    const auto [target, toBytes] = next(to, piece.to);
    const auto [source, fromBytes] = next(from, piece.from);
    piece.width = std::min({block.width - offset, toBytes, fromBytes});
    piece.rows = piece.width < block.width
                     ? 1
                     : 1 + std::min({block.rows - row - 1, (toBytes - piece.width) / block.toPitch,
                                     (fromBytes - piece.width) / block.fromPitch});
    list.push_back({piece, target, source});
    offset = (offset + piece.width) % block.width;
    if (offset == 0) row += piece.rows;
  }
  return list;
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
         transfer.block.bytes() >= leastBytes && ContextState::instance().runner.hostThreads.size() > 0;
}

void queueTransfer(const Transfer& transfer, Device& device, Queue queue) {
  if (transfer.isPiecewise()) {
    for (const Transfer& piece : transfer.pieces()) queueTransfer(piece, device, queue);
    return;
  }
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
