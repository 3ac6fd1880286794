#pragma once

#include "linalg/given_csr.hpp"

namespace gpuctx::detail {

/// Which of the active devices get which rows.
Split splitRows(const GivenCsr& matrix, const SparseOptions& options);

}  // namespace gpuctx::detail
