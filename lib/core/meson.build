core_sources = files('abi.cpp', 'error.cpp', 'range.cpp', 'text.cpp')
