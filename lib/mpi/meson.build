mpi = dependency('mpi', language: 'cpp', include_type: 'system', required: get_option('mpi'))
has_mpi = mpi.found()
if not has_mpi
  subdir_done()
endif
# MPI-3 has no C++ bindings.
mpi = declare_dependency(compile_args: ['-DOMPI_SKIP_MPICXX', '-DMPICH_SKIP_MPICXX'], dependencies: mpi)

# The arithmetic of a global split, which a benchmark also gives more GPUs than it has.
offers = static_library(
  'gpuctx-offers',
  'offers.cpp',
  include_directories: [public_headers, private_headers],
  dependencies: fmt,
  link_with: arithmetic,
  gnu_symbol_visibility: 'inlineshidden',
  pic: true,
)

mpi_sources = files(
  'balancer.cpp', 'cluster.cpp', 'collective_call.cpp', 'communicator.cpp', 'gather.cpp', 'global_plan.cpp',
  'message_segment.cpp', 'move.cpp', 'rank_binding.cpp', 'staging_buffers.cpp', 'sum_and_broadcast.cpp',
)
libgpuctx_mpi = shared_library(
  'gpuctx-mpi',
  mpi_sources,
  include_directories: private_headers,
  link_with: [libgpuctx, offers],
  dependencies: [gpuctx, mpi, dependency('dl'), fmt],
  kwargs: exported,
)
gpuctx_mpi = declare_dependency(link_with: libgpuctx_mpi, dependencies: [gpuctx, mpi])
meson.override_dependency('gpuctx-mpi', gpuctx_mpi)
