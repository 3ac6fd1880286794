device_sources = files(
  'body_streams.cpp', 'capture_branches.cpp', 'default_stream.cpp', 'deferred_free_list.cpp', 'device.cpp',
  'device_guard.cpp', 'device_properties.cpp', 'device_scope.cpp', 'device_state.cpp', 'handle_scope.cpp', 'lease.cpp',
  'memory_pool.cpp', 'node.cpp', 'object_per_device.cpp', 'object_table.cpp', 'peer_table.cpp', 'peer_test.cpp',
  'physical_gpu.cpp', 'scores.cpp', 'slices.cpp', 'staging_pool.cpp', 'stream_handles.cpp', 'wait_mode_scope.cpp',
)
