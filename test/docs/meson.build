pages = files(
  '../../README.md', '../../docs/benchmarks.md', '../../docs/building.md', '../../docs/c.md', '../../docs/command.md',
  '../../docs/data.md', '../../docs/devices.md', '../../docs/kernels.md', '../../docs/linalg.md', '../../docs/mpi.md',
  '../../docs/running.md', '../../docs/splitting.md', '../../docs/switching.md', '../../docs/testing.md',
  '../../docs/tutorial.md',
)
snippets = custom_target(
  input: pages,
  output: 'snippets.cu',
  command: [python, files('snippets.py'), meson.project_source_root(), '@INPUT@'],
  depend_files: files('../../docs/examples/quickstart.cu', '../../docs/examples/tutorial.cu'),
  capture: true,
)
static_library('snippets', snippets, dependencies: gpuctx_mpi,
               override_options: ['cuda_std=c++20', 'warning_level=0', 'werror=false', 'optimization=0'])
