project(
  'gpuctx', 'cpp',
  version: '0.2.0',
  meson_version: '>=1.3.2',
  # A unity build parses the headers of CUDA, fmt and Catch2 once for many files, and so takes a fraction of the time.
  default_options: ['cpp_std=c++23', 'c_std=c99', 'optimization=2', 'debug=false', 'b_ndebug=true', 'warning_level=3',
                    'libdir=lib', 'pkgconfig.relocatable=true', 'unity=on', 'unity_size=16'],
)
cpp = meson.get_compiler('cpp')
fs = import('fs')
# GCC 13 is the newest GCC that the nvcc of every supported CUDA takes as its host compiler.
if cpp.get_id() == 'gcc' and cpp.version().version_compare('<13')
  error('gpuctx needs GCC 13 or newer, but', cpp.cmd_array()[-1], 'is GCC', cpp.version())
endif

subdir('lib/package/cuda')
threads = dependency('threads')
fmt = dependency('fmt', version: '>=9', include_type: 'system')
fmt_headers = fmt.partial_dependency(compile_args: true, includes: true)
# Header-only fmt adds seconds to each translation unit, but lib/fmt.cpp fits one major version only.
if fmt.version().startswith('12.')
  fmt_library = static_library('gpuctx-fmt', 'lib/fmt.cpp', dependencies: fmt_headers, pic: true,
                               gnu_symbol_visibility: 'inlineshidden')
  fmt = declare_dependency(link_with: fmt_library, dependencies: fmt_headers)
else
  # GCC 13 gives false warnings about the big integers of fmt 9.
  fmt_quiet = fmt.version().version_compare('<10') ? ['-Wno-array-bounds', '-Wno-stringop-overflow'] : []
  fmt = declare_dependency(compile_args: ['-DFMT_HEADER_ONLY'] + cpp.get_supported_arguments(fmt_quiet),
                           dependencies: fmt_headers)
endif
cli11 = dependency('CLI11', version: '>=2.3', include_type: 'system')
json = dependency('nlohmann_json', version: '>=3.10', include_type: 'system')
eigen = dependency('eigen3', version: '>=3.4', include_type: 'system')

public_headers = include_directories('include')
install_subdir('include/gpuctx', install_dir: get_option('includedir'), exclude_files: ['meson.build', 'version.h.in'])
subdir('include/gpuctx')
subdir('lib')

if get_option('tests').disable_auto_if(meson.is_subproject()).allowed()
  # Only these three folders hold kernels; the library needs no nvcc.
  has_nvcc = add_languages('cuda', required: false, native: false)
  if has_nvcc and meson.get_compiler('cuda').version().split('.')[0] != cuda.version().split('.')[0]
    warning('nvcc is not that of CUDA', cuda.version(), 'so the programs with kernels are left out')
    has_nvcc = false
  endif
  add_languages('c', native: false)
  has_fortran = add_languages('fortran', required: false, native: false)
  # Meson has no unity builds for Fortran.
  in_fortran = {'override_options': ['fortran_std=f2018', 'unity=off'], 'link_language': 'fortran'}
  if has_fortran
    gpuctx_fortran = declare_dependency(
      link_with: static_library('gpuctx-fortran', fortran_module, kwargs: in_fortran),
      dependencies: gpuctx,
    )
  endif
  # nvcc parses a file again for each virtual architecture. So kernels are compiled once, to PTX for the oldest one, and
  # that is assembled for each major version.
  cuda_architectures = []
  if has_nvcc
    nvcc = meson.get_compiler('cuda').cmd_array()
    oldest = cuda.version().version_compare('<13') ? '50' : '75'
    codes = ['compute_' + oldest, 'sm_' + oldest]
    foreach code : run_command(nvcc, '--list-gpu-code', check: true).stdout().split()
      codes += code.endswith('0') and code not in codes ? code : []
    endforeach
    cuda_architectures = ['-arch=' + codes[0], '-code=' + ','.join(codes)]
  endif
  with_kernels = {
    'cuda_args': cuda_architectures,
    # What nvcc generates for the host compiler is not pedantic C++.
    'override_options': ['cuda_std=c++20', 'warning_level=2'],
    'link_language': 'cpp',
  }
  subdir('test')
  test('toolkits', find_program('test/package/toolkits'), suite: 'installed')
  test('ABI', find_program('test/package/abi'), suite: 'installed',
       args: [meson.project_source_root(), soversion, cpp.cmd_array()])
  subdir('docs/examples')
  subdir('bench')
endif
