bindir = get_option('prefix') / get_option('bindir')

front = static_library(
  'front',
  files('info.cpp', 'main.cpp', 'simulate.cpp', 'split.cpp'),
  cpp_args: [
    '-DGPUCTX_HAS_JIT=@0@'.format(has_jit.to_int()),
    '-DGPUCTX_VERSION="@0@"'.format(meson.project_version()),
    '-DGPUCTX_INSTALLED_SIMULATOR="@0@"'.format(fs.relative_to(get_option('prefix') / simulator_dir, bindir)),
  ],
  include_directories: [private_headers, public_headers],
  dependencies: [cuda_headers, cli11, fmt, json],
)
both = {
  'include_directories': [private_headers, public_headers],
  'link_whole': front,
  'install': true,
  'install_rpath': '$ORIGIN' / fs.relative_to(get_option('prefix') / get_option('libdir'), bindir),
}

# See Note [A command that starts quickly].
compute = executable(
  'gpuctx-compute',
  files('check.cpp', 'demo.cpp', 'probes.cpp'),
  has_jit ? files('ptx.cpp') : [],
  link_with: arithmetic,
  dependencies: [gpuctx, has_jit ? gpuctx_jit : [], fmt, json],
  kwargs: both,
)
command = executable(
  'gpuctx',
  'no_libraries.cpp',
  link_with: [context, arithmetic],
  link_depends: compute,
  dependencies: [cudart, dependency('dl'), fmt, threads],
  kwargs: both,
)
