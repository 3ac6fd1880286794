core_sources = files(
  'abi.cpp', 'cpu_quota.cpp', 'error.cpp', 'range.cpp', 'text.cpp',
)
