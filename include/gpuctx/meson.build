version_parts = meson.project_version().split('.')
configure_file(
  input: 'version.h.in',
  output: 'version.h',
  configuration: {'MAJOR': version_parts[0], 'MINOR': version_parts[1], 'PATCH': version_parts[2]},
  install_dir: get_option('includedir') / 'gpuctx',
)
