kernel_sources = files(
  'block_memory.cpp', 'cudart_launch.cpp', 'driver_module.cpp', 'fat_binary.cpp', 'kernel_launch.cpp',
  'kernel_run.cpp', 'loaded_module.cpp', 'registration.cpp',
)
