bindir = get_option('prefix') / get_option('bindir')

# Only these two files compute on the host. The others parse and print, and optimizing CLI11, nlohmann_json and <regex>
# for them would more than double the time to build the command.
workloads = static_library('gpuctx-workloads', 'demo.cpp', 'probes.cpp', include_directories: private_headers,
                           dependencies: [gpuctx, fmt])

command = executable(
  'gpuctx',
  files('check.cpp', 'info.cpp', 'main.cpp', 'simulate.cpp', 'split.cpp'),
  has_jit ? files('ptx.cpp') : [],
  cpp_args: [
    '-DGPUCTX_HAS_JIT=@0@'.format(has_jit.to_int()),
    '-DGPUCTX_INSTALLED_SIMULATOR="@0@"'.format(fs.relative_to(get_option('prefix') / simulator_dir, bindir)),
  ],
  include_directories: private_headers,
  override_options: ['optimization=0'],
  link_with: [workloads, arithmetic],
  dependencies: [gpuctx, has_jit ? gpuctx_jit : [], cli11, fmt, json],
  install: true,
  install_rpath: '$ORIGIN' / fs.relative_to(get_option('prefix') / get_option('libdir'), bindir),
)
