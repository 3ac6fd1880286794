copy_sources = files(
  'copy.cpp', 'copy_batch.cpp', 'copy_queue.cpp', 'copy_via_host.cpp', 'footprint.cpp', 'host_copy.cpp',
  'ordered_copy.cpp', 'route.cpp',
)
