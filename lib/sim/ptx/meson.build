# The PTX interpreter. It needs no CUDA, so its tests link it alone.
ptx_sources = files(
  'addressing.cpp', 'async_copy_instructions.cpp', 'block.cpp', 'collective_instructions.cpp',
  'control_instructions.cpp', 'conversion_instructions.cpp', 'decoder.cpp', 'float_instructions.cpp', 'grid.cpp',
  'integer_instructions.cpp', 'kernel.cpp', 'lexer.cpp', 'memory_instructions.cpp', 'module.cpp', 'opcode.cpp',
  'special_registers.cpp', 'system_calls.cpp', 'type.cpp', 'variable.cpp', 'warp.cpp',
)
ptx_interpreter = static_library(
  'gpuctx-ptx',
  ptx_sources,
  # Instructions set the rounding mode.
  cpp_args: ['-frounding-math', '-fno-math-errno'],
  include_directories: private_headers,
  dependencies: fmt,
  gnu_symbol_visibility: 'hidden',
  override_options: ['unity_size=32'],
  pic: true,
)
