thread_sources = files(
  'cpu_quota.cpp', 'host_cpus.cpp', 'host_thread_pool.cpp', 'process.cpp', 'thread.cpp', 'worker.cpp',
)
