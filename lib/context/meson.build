context_sources = files(
  'balancer.cpp', 'context.cpp', 'context_state.cpp', 'device_weights.cpp', 'running.cpp', 'selection.cpp',
)
