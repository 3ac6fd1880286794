#pragma once

#include <span>
#include <vector>

namespace gpuctx::detail {

/// Deals the GPUs of a node, numbered from 0, to its ranks. `seen[r]` lists those that rank r can use, and
/// the result lists those that it gets, rising.
///
/// Every GPU that is seen is dealt, and as few ranks share one as can be. Neighbouring ranks get neighbouring
/// GPUs where they see them. An exclusive GPU goes to one rank, so a rank that sees no other may get none.
std::vector<std::vector<int>> bindRanks(std::span<const std::vector<int>> seen,
                                        const std::vector<bool>& exclusive);

}  // namespace gpuctx::detail
