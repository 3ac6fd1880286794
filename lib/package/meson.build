# Each of these files finds the prefix from its own location, so an installed tree can be moved.

# -I and -Xlinker are accepted by both nvcc and the host compilers.
cflags = []
foreach folder : cuda_includes
  cflags += '-I' + folder.replace('\'', '\\\'')
endforeach
libs = []
run_path = ['${libdir}']
foreach name : ['cudart', 'cublas', 'cusparse']
  file = toolkit[name]
  if fs.parent(file) not in run_path
    run_path += fs.parent(file)
    libs += '-L' + fs.parent(file)
  endif
  libs += file.endswith('.so') ? '-l' + name : '-l:' + fs.name(file)
endforeach

# Meson escapes only spaces, and only in Cflags.
escaped_libs = []
foreach flag : libs + ['-Xlinker', '-rpath=' + ':'.join(run_path)]
  escaped_libs += flag.replace(' ', '\\ ').replace('\'', '\\\'')
endforeach

pkgconfig = import('pkgconfig')
pkgconfig.generate(
  libgpuctx,
  description: 'Multi-GPU workload manager for CUDA',
  extra_cflags: cflags,
  libraries: escaped_libs,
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
  'CUDA_ROOT': toolkit['root'],
  'CPU_FAMILY': host_machine.cpu_family(),
}
install_data(find_cuda, install_dir: cmake_dir)
foreach name : ['gpuctx-config.cmake', 'gpuctx-config-version.cmake']
  configure_file(input: name + '.in', output: name, configuration: cmake_values, format: 'cmake@',
                 install_dir: cmake_dir)
endforeach
