cuda_sources = files('driver.cpp', 'status.cpp', 'stream_ref.cpp')
