device_sources = files(
  'body_streams.cpp', 'default_stream.cpp', 'deferred_free_list.cpp', 'device.cpp', 'device_state.cpp', 'discovery.cpp',
  'driver.cpp', 'facts.cpp', 'guard.cpp', 'handle_scope.cpp', 'lease.cpp', 'libraries.cpp', 'order.cpp', 'peers.cpp',
  'per_device.cpp', 'physical_gpu.cpp', 'process.cpp', 'scores.cpp', 'slices.cpp', 'status.cpp', 'stream_handles.cpp',
)
