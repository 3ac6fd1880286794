c_sources = files(
  'data.cpp', 'devices.cpp', 'running.cpp', 'status.cpp',
)
