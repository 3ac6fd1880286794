#pragma once

#include <gpuctx/replicated_array.hpp>

#include "data/holders.hpp"
#include "mpi/staging_buffers.hpp"

// The arrays of this rank, as pieces of messages.

namespace gpuctx::detail {

std::vector<Device*> devicesOf(const ReplicatedBytes& array);
/// Its first copy, if it has one.
MessageSegments firstCopyOf(const ReplicatedBytes& array);
/// Sets the others from it, and waits.
void replicateFirstCopy(ReplicatedBytes& array);

/// Adds where these items lie, as the bytes of a message from `offset` on. A source has each item once, and
/// counts the halos beyond this rank's two ends as its own. A target has every copy of an item, in halos too.
void appendSource(const SpreadBytes& array, Range items, Index offset, MessageSegments& pieces);
void appendTarget(const SpreadBytes& array, Range items, Index offset, MessageSegments& pieces);

}  // namespace gpuctx::detail
