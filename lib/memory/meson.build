memory_sources = files('device_memory.cpp', 'memory_ref.cpp', 'pinned_memory.cpp')
