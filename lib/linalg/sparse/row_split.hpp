#pragma once

#include "linalg/sparse/csr_argument.hpp"

namespace gpuctx::detail {

/// Which of the active devices get which rows.
Split splitRows(const GivenCsr& matrix, const SparseOptions& options);

}  // namespace gpuctx::detail
