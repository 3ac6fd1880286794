split_sources = files(
  'balance_model.cpp', 'binding.cpp', 'chunk_scheduler.cpp', 'cost_fit.cpp', 'cost_sums.cpp', 'divide.cpp',
  'least_time.cpp', 'memory_limit.cpp', 'owners.cpp', 'proportional.cpp', 'run_times.cpp', 'split.cpp',
)
