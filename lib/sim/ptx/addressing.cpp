#include "addressing.hpp"

#include <fmt/format.h>
#include <span>

#include "grid.hpp"

namespace gpuctx::sim::ptx {
namespace {

/// The memory that a lane has in a space other than the global one.
std::span<std::byte> memoryIn(Warp& warp, Space space, unsigned lane) {
  if (space == Space::shared) return warp.block.sharedMemory;
  if (space == Space::local) return {warp.localMemory(lane, 0), warp.path().frame->localEnd};
  return warp.grid.launch.parameters;
}

[[gnu::cold]] void failAccess(Warp& warp, unsigned lane, Fault fault, const WarpAccess& access,
                              const std::string& where) {
  warp.fail(maskOf(lane), fault,
            fmt::format("{} {} bytes at {}", access.writes ? "writes" : "reads", access.bytes, where));
}

}  // namespace

Lanes addressesOf(const Warp& warp, const Operand& address) {
  Lanes addresses = warp.read(address);
  for (Word& value : addresses) value += address.offset;
  return addresses;
}

Pointers locate(Warp& warp, Mask lanes, Space space, const Lanes& addresses, const WarpAccess& access,
                std::size_t alignment) {
  auto pointers = std::bit_cast<Pointers>(addresses);
  Word anyBits = 0;
  for (const Word address : addresses) anyBits |= address;
  const bool isAllGlobal = space < Space::shared && (anyBits & (firstWindow | (alignment - 1))) == 0;
  Mask global = isAllGlobal ? lanes : 0;
  for (const unsigned lane : LanesIn{lanes & ~global}) {
    const Word address = addresses[lane];
    const Space actual = space == Space::generic ? spaceOf(address) : space;
    if (address & (alignment - 1)) {
      failAccess(warp, lane, Fault::misalignedAddress, access,
                 fmt::format("a misaligned address, {} bytes after a multiple of {}", address % alignment,
                             alignment));
    } else if (actual < Space::shared) {
      global |= maskOf(lane);
    } else if (const auto memory = memoryIn(warp, actual, lane);
               (address & lowBits(32)) + access.bytes <= memory.size()) {
      pointers[lane] = memory.data() + (address & lowBits(32));
    } else {
      failAccess(warp, lane, Fault::illegalAddress, access,
                 fmt::format("offset {}, outside its {} bytes of {} memory",
                             static_cast<std::int32_t>(address), memory.size(),
                             actual == Space::shared  ? "shared"
                             : actual == Space::local ? "local"
                                                      : "parameter"));
    }
  }
  std::string problem;
  if (const Mask illegal = global ? warp.block.globalMemory->access(access, addresses, global, problem) : 0)
    warp.fail(illegal, Fault::illegalAddress, problem);
  return pointers;
}

}  // namespace gpuctx::sim::ptx
