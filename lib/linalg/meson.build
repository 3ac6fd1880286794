linalg_sources = files(
  'arithmetic.cpp', 'dense_blocks.cpp', 'dense_matrix.cpp', 'dense_search.cpp', 'device_scalar.cpp', 'gemm.cpp',
  'gemm_blocking.cpp', 'gemm_grid.cpp', 'gemm_run.cpp', 'gemm_schedule.cpp', 'gemm_small.cpp', 'given_csr.cpp',
  'graph.cpp', 'resident_matrix.cpp', 'sparse_matrix.cpp', 'sparse_rows.cpp', 'sparse_split.cpp', 'vector_math.cpp',
)
