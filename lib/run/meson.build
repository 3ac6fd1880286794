run_sources = files('chunk_queue.cpp', 'job.cpp', 'progress_bar.cpp', 'report.cpp', 'run_bodies.cpp')
