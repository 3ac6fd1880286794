# Each of these files finds the prefix from its own place, so an installed tree can be moved.

pkgconfig = import('pkgconfig')
pkgconfig.generate(
  libgpuctx,
  description: 'Multi-GPU workload manager for CUDA',
  # -I and -Xlinker are the spellings that both nvcc and the host compilers take.
  libraries: [cuda.as_system('non-system'), '-Xlinker', '-rpath=${libdir}'],
  variables: {'fortran_module': '${includedir}/gpuctx/gpuctx.f90'},
)
if has_jit
  pkgconfig.generate(name: 'gpuctx-jit', description: 'Run-time kernels for gpuctx', libraries: '-lgpuctx-jit',
                     requires: 'gpuctx')
endif
if has_mpi
  pkgconfig.generate(name: 'gpuctx-mpi', description: 'gpuctx over MPI; build with mpicxx', libraries: '-lgpuctx-mpi',
                     requires: 'gpuctx')
endif

cmake_dir = get_option('libdir') / 'cmake/gpuctx'
cmake_values = {
  'VERSION': meson.project_version(),
  'INCLUDE_DIR': fs.relative_to(get_option('prefix') / get_option('includedir'), get_option('prefix') / cmake_dir),
  'CUDA_MAJOR': cuda.version().split('.')[0],
}
foreach name : ['gpuctx-config.cmake', 'gpuctx-config-version.cmake']
  configure_file(input: name + '.in', output: name, configuration: cmake_values, format: 'cmake@',
                 install_dir: cmake_dir)
endforeach
