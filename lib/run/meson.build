run_sources = files('chunk_queue.cpp', 'job.cpp', 'progress_bar.cpp', 'report.cpp', 'runner.cpp')
