data_sources = files(
  'block.cpp', 'collective.cpp', 'copy.cpp', 'errands.cpp', 'exchange.cpp', 'host_copy.cpp', 'lane.cpp', 'location.cpp',
  'pinned.cpp', 'pipeline.cpp', 'pool.cpp', 'relay.cpp', 'replicated_array.cpp', 'spread_array.cpp', 'staging.cpp',
  'streaming.cpp', 'transfer.cpp',
)
