#pragma once

#include <span>
#include <vector>

namespace gpuctx::detail {

/// Assigns the GPUs of a node, numbered from 0, to its ranks. `visible[r]` lists those that rank r can use,
/// and the result lists those that it gets, in ascending order.
///
/// Every visible GPU is assigned, and is shared by as few ranks as possible. Adjacent ranks get adjacent GPUs
/// if they see them. An exclusive GPU goes to one rank, so a rank that sees no other GPU may get none.
std::vector<std::vector<int>> bindRanks(std::span<const std::vector<int>> visible,
                                        const std::vector<bool>& exclusive);

}  // namespace gpuctx::detail
