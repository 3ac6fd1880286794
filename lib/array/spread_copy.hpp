#pragma once

#include <gpuctx/spread_array.hpp>

#include "copy/copy_batch.hpp"

namespace gpuctx::detail {

/// The copies between a spread array and all of its items in the user's memory, which begins `boundary` items
/// before the first. An upload fills the halos too, as far as that memory has them.
CopyBatch spreadCopy(const SpreadBytes& array, const MemoryRef& values, Direction direction,
                     Index boundary = 0);

}  // namespace gpuctx::detail
