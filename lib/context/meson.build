context_sources = files(
  'balancer.cpp', 'context.cpp', 'context_runs.cpp', 'context_state.cpp', 'device_weights.cpp', 'memory_calls.cpp',
  'selection.cpp',
)
