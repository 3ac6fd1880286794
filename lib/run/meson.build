run_sources = files(
  'capture_branches.cpp', 'cpus.cpp', 'host_thread_pool.cpp', 'job.cpp', 'loop.cpp', 'progress_bar.cpp', 'report.cpp',
  'runner.cpp', 'thread.cpp', 'wait_mode.cpp', 'workers.cpp',
)
