#pragma once

#include "linalg/sparse/csr_argument.hpp"

namespace gpuctx::detail {

/// Assigns the rows to the active devices.
Split splitRows(const CsrArgument& matrix, const SparseOptions& options);

}  // namespace gpuctx::detail
