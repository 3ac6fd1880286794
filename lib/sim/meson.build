missing = custom_target(
  input: cpp.preprocess('declarations.cpp', output: 'declarations.ii', compile_args: legacy_default_stream,
                        dependencies: cuda_headers),
  output: 'missing.inc',
  command: [find_program('list-functions'), '@INPUT@'],
  capture: true,
)

# The two preloads are alone in their folder, since `gpuctx simulate` adds that folder to the program's library path.
simulator_dir = get_option('libdir') / 'gpuctx'
preload = {
  'cpp_args': legacy_default_stream,
  'link_args': '-Wl,--version-script=' + fs.relative_to(meson.current_source_dir() / 'exports.map',
                                                        meson.global_build_root()),
  'link_depends': 'exports.map',
  'install': true,
  'install_dir': simulator_dir,
}

subdir('ptx')
subdir('kernel')

simulator = shared_library(
  'gpuctx-sim',
  files(
    'byte_set.cpp', 'call.cpp', 'context.cpp', 'counters.cpp', 'cublas_handle.cpp', 'cublas_math.cpp',
    'cudart_copy.cpp', 'cudart_device.cpp', 'cudart_event.cpp', 'cudart_graph.cpp', 'cudart_memory.cpp',
    'cudart_per_thread.cpp', 'cudart_pool.cpp', 'cudart_stream.cpp', 'cusparse.cpp', 'driver_context.cpp',
    'driver_entry_point.cpp', 'machine.cpp', 'memory.cpp', 'pointer_attributes.cpp', 'pool.cpp', 'race_check.cpp',
    'report.cpp', 'scheduler.cpp', 'stream.cpp',
  ),
  kernel_sources,
  link_with: ptx_interpreter,
  include_directories: private_headers,
  dependencies: [cuda_headers, dependency('dl'), fmt, threads],
  # It declares what the others include, so it cannot share a unit with them.
  link_whole: static_library('missing', 'missing.cpp', missing, cpp_args: legacy_default_stream, pic: true,
                             include_directories: private_headers, dependencies: [cuda_headers, fmt]),
  kwargs: preload,
)

contexts = shared_library(
  'gpuctx-contexts',
  files('contexts/devices.cpp', 'contexts/driver.cpp', 'contexts/gpus.cpp', 'contexts/memory.cpp'),
  dependencies: [cudart, dependency('dl'), threads],
  install_rpath: '$ORIGIN/..',
  kwargs: preload,
)
