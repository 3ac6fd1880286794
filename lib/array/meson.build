array_sources = files(
  'pipeline.cpp', 'replicated_bytes.cpp', 'spread_bytes.cpp', 'spread_copy.cpp', 'stream_through.cpp',
)
