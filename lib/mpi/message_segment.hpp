#pragma once

#include <gpuctx/replicated_array.hpp>

#include <vector>

#include "array/devices_of.hpp"

namespace gpuctx::detail {

/// Memory on this rank that holds one contiguous part of an MPI message.
struct MessageSegment {
  Device* device;  ///< null for the user's memory, which may be of any kind
  std::byte* data;
  Range bytes;  ///< its position in the message
};
using MessageSegments = std::vector<MessageSegment>;

std::vector<Device*> devicesOf(const ReplicatedBytes& array);
/// The array's first copy on this rank, or nothing if the rank has no GPU.
MessageSegments firstCopyOf(const ReplicatedBytes& array);
/// Sets this rank's other copies from the first, and waits for them.
void replicateFirstCopy(ReplicatedBytes& array);

/// Appends the memory that holds `items`, placed at byte `offset` of a message. A source lists each item
/// once, and includes the halos beyond the two ends of this rank's items. A target lists every copy, also in
/// halos.
void appendSource(const SpreadBytes& array, Range items, Index offset, MessageSegments& segments);
void appendTarget(const SpreadBytes& array, Range items, Index offset, MessageSegments& segments);

}  // namespace gpuctx::detail
