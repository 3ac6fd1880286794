context_sources = files(
  'balancer.cpp', 'context.cpp', 'context_state.cpp', 'plan.cpp', 'running.cpp', 'selection.cpp',
)
