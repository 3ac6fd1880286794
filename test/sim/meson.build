on_simulator = {'depends': [command, simulator], 'suite': 'simulator', 'timeout': 600}

test(
  'PTX parser',
  executable(
    'ptx',
    'ptx.cpp',
    include_directories: [private_headers, test_headers],
    link_with: ptx_interpreter,
    link_whole: test_main,
    dependencies: catch2,
    kwargs: unoptimized,
  ),
  kwargs: on_simulator,
)

if not has_nvcc
  subdir_done()
endif

# These are compiled to PTX only, which is the fastest. A real GPU's driver assembles that when it loads it.
only_ptx = ['-arch=compute_75', '-code=compute_75']
cuda_options = with_kernels['override_options'] + 'unity=off'
# Only the device code is optimized. With optimization=0, Meson passes -G.
with_ptx = with_kernels + {'cuda_args': only_ptx, 'override_options': cuda_options + 'optimization=plain'}
with_debug_ptx = with_ptx + {'override_options': cuda_options + 'optimization=0'}

kernel_conformance = executable(
  'kernel-conformance',
  files('kernels/arithmetic.cu', 'kernels/libraries.cu', 'kernels/main.cpp', 'kernels/threads.cu'),
  dependencies: cudart,
  kwargs: with_ptx + {'cuda_args': ['-arch=compute_80', '-code=compute_80', '--extended-lambda']},
)
test('kernel conformance', command, args: ['simulate', '--', kernel_conformance], kwargs: on_simulator)
test('kernel conformance', on_gpu, args: [command, files('kernels/compare'), command, kernel_conformance],
     depends: simulator, suite: 'gpu', is_parallel: false, timeout: 600)

machine_code = static_library('machine-code', 'gallery/machine_code.cu', cuda_args: ['-arch=compute_90', '-code=sm_90'],
                              override_options: cuda_options)
foreach name, compilation : {'gallery-optimized': with_ptx, 'gallery-debug': with_debug_ptx}
  gallery = executable(name, files('gallery/buggy.cu', 'gallery/correct.cu', 'gallery/main.cpp'),
                       include_directories: test_headers, link_with: machine_code, dependencies: [cuda, threads],
                       kwargs: compilation)
  test(name, command, args: ['simulate', '--gpus', 'h100,a100,t4', '--', gallery], kwargs: on_simulator)
endforeach

speed = executable('speed', 'speed.cu', dependencies: [cudart, dependency('dl')], kwargs: with_ptx)
benchmark('speed of kernels', command, args: ['simulate', '--', speed], kwargs: on_simulator)

helpers += executable('kernels-shared', '../run/kernels.cu', dependencies: gpuctx, kwargs: with_ptx)
