thread_sources = files('host_cpus.cpp', 'host_thread_pool.cpp', 'process.cpp', 'thread.cpp', 'worker.cpp')
