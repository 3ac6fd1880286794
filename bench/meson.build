benchmarks = []
if has_nvcc
  support = static_library(
    'support',
    files('support/chart.cpp', 'support/harness.cpp', 'support/kernels.cu', 'support/sparse_kernels.cu',
          'support/workload.cpp'),
    dependencies: [gpuctx, cli11, fmt, json],
    build_by_default: false,
    # Timed kernels are optimized for each architecture.
    kwargs: with_kernels + {'cuda_args': '-arch=all-major'},
  )
  extras = {'bindings': []}
  if has_fortran
    calls = static_library('calls', 'support/calls.f90', dependencies: gpuctx_fortran, build_by_default: false,
                           kwargs: in_fortran)
    runtime = meson.get_compiler('fortran').find_library('gfortran', required: false)
    extras += {'bindings': declare_dependency(link_whole: calls, dependencies: [gpuctx_fortran, runtime])}
  endif
  extras += openmp.found() ? {'dispatch': openmp} : {}
  extras += has_jit ? {'jit': gpuctx_jit} : {}
  if has_mpi
    extras += {'ranks': declare_dependency(include_directories: [private_headers, test_headers], link_with: arithmetic,
                                           dependencies: gpuctx_mpi)}
  endif
  foreach name : extras.keys() + ['allocate', 'arrays', 'copy', 'frames', 'gemm', 'handles', 'known', 'repeated',
                                  'scaling', 'sparse', 'split', 'startup', 'stream', 'unknown']
    benchmarks += executable(
      name,
      name + '.cpp',
      link_with: support,
      link_language: 'cpp',
      dependencies: [gpuctx, fmt, json, extras.get(name, [])],
      build_by_default: false,
    )
  endforeach
  alias_target('benchmarks', benchmarks, command)
endif
