mpi = dependency('mpi', language: 'cpp', include_type: 'system', required: get_option('mpi'))
has_mpi = mpi.found()
if not has_mpi
  subdir_done()
endif
# MPI-3 has no C++ bindings.
mpi = declare_dependency(compile_args: ['-DOMPI_SKIP_MPICXX', '-DMPICH_SKIP_MPICXX'], dependencies: mpi)

# The library has its own copy of the arithmetic. Only libgpuctx may export the public functions in it.
hide_archives = declare_dependency(link_args: '-Wl,--exclude-libs,ALL')

mpi_sources = files(
  'balancer.cpp', 'cluster.cpp', 'collective_call.cpp', 'communicator.cpp', 'gather.cpp', 'global_plan.cpp',
  'message_segment.cpp', 'move.cpp', 'rank_binding.cpp', 'staging_buffers.cpp', 'sum_and_broadcast.cpp',
)
libgpuctx_mpi = shared_library(
  'gpuctx-mpi',
  mpi_sources,
  include_directories: private_headers,
  link_with: [libgpuctx, arithmetic],
  dependencies: [gpuctx, mpi, dependency('dl'), fmt, hide_archives],
  kwargs: exported,
)
gpuctx_mpi = declare_dependency(link_with: libgpuctx_mpi, dependencies: [gpuctx, mpi])
meson.override_dependency('gpuctx-mpi', gpuctx_mpi)
