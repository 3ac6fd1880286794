c_sources = files(
  'border.cpp', 'data.cpp', 'devices.cpp', 'running.cpp',
)
