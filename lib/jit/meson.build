has_jit = get_option('jit').require('nvrtc' in cuda_libraries, error_message: 'the toolkit has no NVRTC').allowed()
nvrtc = has_jit ? cuda_libraries['nvrtc'] : dependency('', required: false)
if not has_jit
  subdir_done()
endif

jit_sources = files(
  'cache.cpp', 'compiler.cpp', 'files.cpp', 'header_shim.cpp', 'jit_program.cpp', 'kernel.cpp', 'loaded_module.cpp',
  'module.cpp', 'prelude.cpp', 'ptx.cpp', 'source.cpp', 'source_text.cpp', 'symbols.cpp',
)
libgpuctx_jit = shared_library(
  'gpuctx-jit',
  jit_sources,
  include_directories: private_headers,
  link_with: [libgpuctx, arithmetic],
  dependencies: [gpuctx, nvrtc, dependency('dl'), fmt, json],
  kwargs: exported,
)
gpuctx_jit = declare_dependency(link_with: libgpuctx_jit, dependencies: [gpuctx, nvrtc])
meson.override_dependency('gpuctx-jit', gpuctx_jit)
