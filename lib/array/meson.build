array_sources = files(
  'collective.cpp', 'pipeline.cpp', 'replicated_bytes.cpp', 'spread_bytes.cpp', 'stream_through.cpp',
)
