# The planner of gemm needs no CUDA.
gemm_planner_sources = files('gemm/blocking.cpp', 'gemm/grid.cpp', 'gemm/schedule.cpp')

linalg_sources = files(
  'blas.cpp', 'resident_matrix.cpp',
  'dense/dense_blocks.cpp', 'dense/dense_matrix.cpp', 'dense/graph.cpp', 'dense/layout_search.cpp',
  'gemm/executor.cpp', 'gemm/gemm.cpp',
  'sparse/csr_argument.cpp', 'sparse/partitioned_rows.cpp', 'sparse/sparse_matrix.cpp',
  'vector/device_scalar.cpp', 'vector/vector_math.cpp',
)
