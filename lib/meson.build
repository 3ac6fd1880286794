private_headers = include_directories('.')

# The library and the simulator name each default stream explicitly, so a build's flags must not rename CUDA's calls.
legacy_default_stream = '-UCUDA_API_PER_THREAD_DEFAULT_STREAM'

# Inline code in the public headers depends on private layouts, so each minor version has an ABI of its own.
soversion = '@0@.@1@'.format(version_parts[0], version_parts[1])

exported = {
  # Worker threads and exit handlers still need the library's code after a dlclose.
  'link_args': ['-Wl,-z,nodelete', '-Wl,-Bsymbolic-functions',
                '-Wl,--version-script=' + fs.relative_to(meson.current_source_dir() / 'exports.map',
                                                         meson.global_build_root())],
  'link_depends': files('exports.map'),
  'gnu_symbol_visibility': 'inlineshidden',
  'version': meson.project_version(),
  'soversion': soversion,
  'install': true,
  'install_rpath': '$ORIGIN',
}

subdir('core')
subdir('split')
subdir('thread')
subdir('cuda')
subdir('device')
subdir('run')
subdir('memory')
subdir('copy')
subdir('context')
subdir('array')
subdir('linalg')
subdir('c')

arithmetic_sources = core_sources + split_sources + gemm_planner_sources
# The code that needs no CUDA; its tests link it alone.
arithmetic = static_library(
  'gpuctx-arithmetic',
  arithmetic_sources,
  include_directories: public_headers,
  dependencies: [eigen, fmt],
  gnu_symbol_visibility: 'inlineshidden',
  pic: true,
)

library_sources = (thread_sources + cuda_sources + device_sources + run_sources + memory_sources + copy_sources
                   + context_sources + array_sources + linalg_sources + c_sources)
libgpuctx = shared_library(
  'gpuctx',
  library_sources,
  cpp_args: legacy_default_stream,
  include_directories: public_headers,
  dependencies: [cuda, dependency('dl'), eigen, fmt, threads],
  link_whole: arithmetic,
  kwargs: exported,
)
gpuctx = declare_dependency(include_directories: public_headers, link_with: libgpuctx, dependencies: [cuda, threads],
                            variables: {'fortran_module': meson.current_source_dir() / 'c/gpuctx.f90'})
meson.override_dependency('gpuctx', gpuctx)
fortran_module = files('c/gpuctx.f90')
install_data(fortran_module, install_dir: get_option('includedir') / 'gpuctx')

subdir('jit')
subdir('mpi')
subdir('sim')
subdir('cli')
subdir('package')

# What `meson install` needs, without tests and examples.
installed_targets = [libgpuctx, has_jit ? libgpuctx_jit : [], has_mpi ? libgpuctx_mpi : [], simulator, contexts,
                     command]
alias_target('installed', installed_targets)
