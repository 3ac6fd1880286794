benchmarks = []
openmp = dependency('openmp', language: 'cpp', required: false)
if has_nvcc
  support = static_library(
    'support',
    files('support/chart.cpp', 'support/harness.cpp', 'support/kernels.cu', 'support/workload.cpp'),
    dependencies: [gpuctx, cli11, fmt, json],
    build_by_default: false,
    kwargs: with_kernels,
  )
  names = ['allocate', 'arrays', 'copy', 'frames', 'gemm', 'handles', 'known', 'repeated', 'scaling',
           'sparse', 'split', 'startup', 'stream', 'unknown']
  foreach name : names + (openmp.found() ? ['dispatch'] : [])
    benchmarks += executable(
      name,
      name + '.cpp',
      link_with: support,
      link_language: 'cpp',
      dependencies: [gpuctx, fmt, json] + (name == 'dispatch' ? [openmp] : []),
      build_by_default: false,
    )
  endforeach
  alias_target('benchmarks', benchmarks)
endif
