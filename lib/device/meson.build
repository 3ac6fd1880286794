device_sources = files(
  'body_streams.cpp', 'capture_branches.cpp', 'default_stream.cpp', 'deferred_free_list.cpp', 'device.cpp',
  'device_guard.cpp', 'device_properties.cpp', 'device_state.cpp', 'handle_scope.cpp', 'lease.cpp', 'libraries.cpp',
  'node.cpp', 'peer_table.cpp', 'per_device.cpp', 'physical_gpu.cpp', 'scores.cpp', 'slices.cpp', 'stream_handles.cpp',
  'wait_mode_scope.cpp',
)
