fs = import('fs')
bindir = get_option('prefix') / get_option('bindir')

command = executable(
  'gpuctx',
  files('demo.cpp', 'info.cpp', 'main.cpp', 'simulate.cpp', 'split.cpp', '../core/text.cpp'),
  cpp_args: [
    '-DGPUCTX_VERSION="@0@"'.format(meson.project_version()),
    '-DGPUCTX_INSTALLED_SIMULATOR="@0@"'.format(fs.relative_to(get_option('prefix') / simulator_dir, bindir)),
  ],
  include_directories: private_headers,
  dependencies: [gpuctx, cli11, fmt, json],
  install: true,
  install_rpath: '$ORIGIN' / fs.relative_to(get_option('prefix') / get_option('libdir'), bindir),
)
