#pragma once

#include <gpuctx/detail/lazy_number.hpp>
#include <gpuctx/detail/spread_bytes.hpp>

// The type-erased implementations of the functions in <gpuctx/vector_math.hpp>.

namespace gpuctx::detail {

GPUCTX_API LazyNumber dot(cudaDataType type, const SpreadBytes& x, const SpreadBytes& y);
GPUCTX_API LazyNumber norm(cudaDataType type, const SpreadBytes& x);
GPUCTX_API void axpby(cudaDataType type, const LazyNumber& a, const SpreadBytes& x, const LazyNumber& b,
                      SpreadBytes& y);
GPUCTX_API void multiplyElements(cudaDataType type, const SpreadBytes& x, const SpreadBytes& y,
                                 SpreadBytes& z);

}  // namespace gpuctx::detail
