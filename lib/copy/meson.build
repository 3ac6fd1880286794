copy_sources = files(
  'copy.cpp', 'copy_batch.cpp', 'copy_bytes.cpp', 'copy_queue.cpp', 'copy_via_host.cpp', 'errands.cpp', 'host_copy.cpp',
  'route.cpp', 'staging.cpp',
)
