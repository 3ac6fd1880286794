bindir = get_option('prefix') / get_option('bindir')

command = executable(
  'gpuctx',
  files('check.cpp', 'demo.cpp', 'info.cpp', 'main.cpp', 'probes.cpp', 'simulate.cpp', 'split.cpp'),
  has_jit ? files('ptx.cpp') : [],
  cpp_args: [
    '-DGPUCTX_HAS_JIT=@0@'.format(has_jit.to_int()),
    '-DGPUCTX_VERSION="@0@"'.format(meson.project_version()),
    '-DGPUCTX_INSTALLED_SIMULATOR="@0@"'.format(fs.relative_to(get_option('prefix') / simulator_dir, bindir)),
  ],
  include_directories: private_headers,
  link_with: arithmetic,
  dependencies: [gpuctx, has_jit ? gpuctx_jit : [], cli11, fmt, json],
  install: true,
  install_rpath: '$ORIGIN' / fs.relative_to(get_option('prefix') / get_option('libdir'), bindir),
)
