#pragma once

#include <gpuctx/detail/number.hpp>
#include <gpuctx/detail/spread_bytes.hpp>
#include <gpuctx/detail/untyped.hpp>

#include <memory>
#include <optional>

namespace gpuctx {
struct DenseLayout;
struct SparseOptions;
}  // namespace gpuctx

namespace gpuctx::detail {

struct MemoryRef;

/// The type-erased implementation of ResidentMatrix, from which the dense and sparse matrices derive.
class GPUCTX_API Resident {
 public:
  Resident(const Resident&) = delete;
  Resident& operator=(const Resident&) = delete;
  virtual ~Resident();

  /// Dereferences the pointer. Throws an Error if the matrix was moved from.
  static Resident& of(const std::unique_ptr<Resident>& matrix);

  void multiply(Number alpha, const void* x, std::size_t xSize, Number beta, void* y, std::size_t ySize);
  void multiply(Number alpha, const SpreadBytes& x, Number beta, SpreadBytes& y);

  const cudaDataType type;
  Split rowSplit;
  Split columnSplit;

 protected:
  explicit Resident(cudaDataType elementType) : type(elementType) {}

 private:
  /// Both products are called only with validated arguments, a non-empty matrix and a non-zero alpha. Work on
  /// the main streams may still be writing to the vectors.
  virtual void multiplyOnHost(Number alpha, const MemoryRef& x, Number beta, const MemoryRef& y) = 0;
  virtual void multiplySpread(Number alpha, const SpreadBytes& x, Number beta, SpreadBytes& y) = 0;
};

GPUCTX_API std::unique_ptr<Resident> makeDense(cudaDataType type, Index rows, Index columns, const void* a,
                                               Index lda, const std::optional<DenseLayout>& layout);
GPUCTX_API const DenseLayout& layoutOf(const Resident& dense);
GPUCTX_API void update(Resident& dense, Range rows, Range columns, const void* a, Index lda);

GPUCTX_API std::unique_ptr<Resident> makeSparse(cudaDataType type, Index rows, Index columns,
                                                Untyped rowPointers, Untyped columnIndices, Untyped values,
                                                const SparseOptions& options);

}  // namespace gpuctx::detail
