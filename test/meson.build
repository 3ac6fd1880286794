catch2 = dependency('catch2', version: '>=3.4', default_options: ['tests=false'], include_type: 'system')
# An exception in an assertion then ends its test case, which still fails, and each assertion compiles to less code.
catch2 = declare_dependency(compile_args: '-DCATCH_CONFIG_FAST_COMPILE', dependencies: catch2)
# Optimizing a test takes longer than it saves.
unoptimized = {'override_options': ['optimization=0', 'unity_size=32']}
test_headers = include_directories('.')
python = find_program('python3')
on_gpu = find_program('support/on-gpu')
on_one_cpu = find_program('support/on-one-cpu')
# Small enough for any GPU from a T4 up.
sliced = {'GPUCTX_SLICES': '16,8,8'}

test_main = static_library('test-main', 'support/main.cpp', dependencies: catch2, kwargs: unoptimized)

arithmetic_tests = files('split/balance_model.cpp', 'split/binding.cpp', 'split/chunk_scheduler.cpp',
                         'split/divide.cpp', 'split/split.cpp', 'linalg/gemm_planner.cpp')
test(
  'arithmetic',
  executable(
    'arithmetic',
    arithmetic_tests,
    include_directories: [public_headers, private_headers],
    link_with: arithmetic,
    link_whole: test_main,
    dependencies: catch2,
    kwargs: unoptimized,
  ),
  timeout: 600,
)

if has_nvcc
  # By plain nvcc, as users would: that links the CUDA runtime statically.
  kernels = {}
  foreach stream : ['legacy', 'per-thread']
    kernels += {stream: custom_target(
      input: 'run/kernels.cu',
      output: 'kernels-' + stream,
      command: [nvcc, '-std=c++20', cuda_architectures, '@INPUT@',
                '--default-stream', stream, '-o', '@OUTPUT@', '-I', '@SOURCE_ROOT@/include', '-L', '@OUTDIR@/../lib',
                '-lgpuctx', '-Xlinker', '-rpath=$ORIGIN/../lib'],
      depends: libgpuctx,
      build_by_default: true,
    )}
  endforeach
endif

support_sources = files('support/cuda.cpp', 'support/process.cpp', 'trust/features.cpp')
# Those that use a default stream, and so are built for both kinds.
stream_sources = support_sources + files(
  'device/default_stream.cpp', 'device/facts.cpp', 'device/guard.cpp', 'device/handles.cpp', 'device/lease.cpp',
  'device/order.cpp', 'device/peers.cpp', 'device/per_device.cpp', 'device/process.cpp', 'device/slices.cpp',
  'run/host.cpp', 'run/locks.cpp', 'run/loop.cpp', 'run/run.cpp',
  'context/active.cpp', 'context/balancer.cpp', 'context/split.cpp',
  'memory/buffer.cpp', 'copy/copy.cpp', 'memory/low_memory.cpp', 'copy/registered.cpp', 'array/replicated_array.cpp',
  'array/spread_array.cpp', 'array/streaming.cpp',
  'linalg/dense_matrix.cpp', 'linalg/gemm.cpp', 'linalg/sparse_matrix.cpp', 'linalg/vector_math.cpp',
  'c/interface.cpp', 'sim/conformance.cpp', 'sim/conformance_libraries.cpp', 'sim/contexts.cpp',
  'trust/load.cpp', 'trust/traps.cpp', 'trust/waits.cpp',
)
if has_jit
  stream_sources += files('jit/kernel.cpp')
endif
suite_sources = stream_sources + files('cli/check.cpp', 'cli/command.cpp', 'sim/strictness.cpp', 'trust/failures.cpp',
                                       'trust/typing.cpp')
if has_jit
  suite_sources += files('jit/cache.cpp', 'jit/headers.cpp', 'jit/source.cpp')
endif
build_dir = '-DGPUCTX_BUILD_DIR="@0@"'.format(meson.project_build_root())
# [any] tests hold on any number of devices, [conformance] ones on CUDA and the simulator alike, and
# [simulated] ones start a simulator of their own. [peers] ones move data between devices. [jit] ones need
# NVRTC alone, and [launch] ones GPUs that it compiles for. [failures] ones need the simulator, and
# [endurance] ones a real GPU. [contexts] ones need `simulate --real`.
with_catch2 = unoptimized + {
  'link_whole': test_main,
  'dependencies': [gpuctx, has_jit ? gpuctx_jit : [], catch2, json, dependency('dl')],
}
suite = executable('suite', suite_sources, cpp_args: build_dir, kwargs: with_catch2)
suite_per_thread = executable(
  'suite-per-thread',
  stream_sources,
  cpp_args: [build_dir, '-DCUDA_API_PER_THREAD_DEFAULT_STREAM'],
  kwargs: with_catch2,
)
helpers = [command, simulator, contexts, shared_module('profiler', 'run/profiler.cpp', dependencies: cuda_headers)]
if has_nvcc
  helpers += kernels['legacy']
endif

subdir('sim')

common = {'depends': helpers, 'timeout': 600}
test('faults and the command', suite, args: '[simulated]', suite: 'simulator', kwargs: common)
test('no GPU in sight', suite, args: '[any]', env: {'CUDA_VISIBLE_DEVICES': ''}, kwargs: common)
foreach name, gpus : {'0 GPUs': '0', '1 GPU': '1', '4 unequal GPUs': 'h100,a100,v100,t4', '16 GPUs': '16'}
  test(name, command, args: ['simulate', '--gpus', gpus, '--', suite, '[any]'], suite: 'simulator', kwargs: common)
endforeach
test('2 sliced GPUs', command, args: ['simulate', '--gpus', '2', '--', suite, '[any]'], env: sliced,
     suite: 'simulator', kwargs: common)
foreach name, options : {
  'no links': ['--gpus', '3', '--no-p2p'],
  'no implied waits': ['--gpus', '2', '--fault', 'lazy-pageable:0', '--fault', 'lazy-pageable:1', '--fault', 'hasty-free:0'],
  'absent and corrupt links': ['--gpus', '5', '--fault', 'no-p2p:1', '--fault', 'corrupt-p2p:4', '--fault', 'corrupt-pool:2'],
}
  test(name, command, args: ['simulate', options, '--', suite, '[peers]'], suite: 'simulator', kwargs: common)
endforeach
test('every call fails in turn', command, args: ['simulate', '--gpus', 'h100,a100', '--', suite, '[failures]'],
     suite: 'simulator', kwargs: common)
test('conformance', command, args: ['simulate', '--gpus', '2', '--', suite, '[conformance]'],
     suite: 'simulator', kwargs: common)
test('per-thread default stream', command, args: ['simulate', '--gpus', '3', '--', suite_per_thread, '[any],[conformance]'],
     suite: 'simulator', kwargs: common)
test('one CPU', on_one_cpu, args: [command, 'simulate', '--gpus', '3', '--', suite, '[peers]'],
     suite: 'simulator', kwargs: common)
test('contexts on a simulated GPU', command, suite: 'simulator', kwargs: common,
     args: ['simulate', '--', command, 'simulate', '--real', '--gpus', '3', '--', suite, '[peers],[contexts]'])
test('every allocation fails in turn', command, suite: 'simulator', kwargs: common, args: [
  'simulate', '--gpus', 'h100,a100', '--',
  executable('host-memory', 'trust/host_memory.cpp', support_sources, cpp_args: build_dir, kwargs: with_catch2),
])
# The inner layers are not exported, so their tests link the library's objects.
units = executable(
  'units',
  files('copy/engine.cpp', 'thread/cpu_quota.cpp', 'thread/threads.cpp'),
  objects: libgpuctx.extract_all_objects(recursive: false),
  include_directories: [public_headers, private_headers],
  link_with: arithmetic,
  link_whole: test_main,
  dependencies: [catch2, cuda, dependency('dl'), fmt, threads],
  kwargs: unoptimized,
)
test('units', command, args: ['simulate', '--gpus', '2', '--', units], suite: 'simulator', kwargs: common)
test('headers', find_program('package/headers'), timeout: 120,
     args: [libgpuctx, cpp.cmd_array(), '-I' + meson.project_source_root() / 'include', cuda_compile_args])

on_real = common + {'suite': 'gpu', 'is_parallel': false}
as_four = [command, 'simulate', '--real', '--gpus', '4']
test('conformance', on_gpu, args: [command, suite, '[conformance]'], kwargs: on_real)
test('conformance, per-thread', on_gpu, args: [command, suite_per_thread, '[conformance]'], kwargs: on_real)
test('library, contexts with no links', on_gpu, args: [command, as_four, '--no-p2p', suite, '[peers]'], kwargs: on_real)
test('units', on_gpu, args: [command, as_four, units], kwargs: on_real)
# Each is a way to start a program, and its environment.
real_ways = {'whole': [[], {}], 'sliced': [[], sliced], 'contexts': [as_four, {}]}
foreach name, way : real_ways
  start = [command, way[0]]
  options = on_real + {'env': way[1]}
  library_tests = '[any],[contexts]' + (has_jit ? ',[launch]' : '')
  test('library, ' + name, on_gpu, args: [start, suite, library_tests], kwargs: options)
  test('library, per-thread, on one CPU, ' + name, on_gpu, args: [start, on_one_cpu.full_path(), suite_per_thread, library_tests],
       kwargs: options)
  test('demo, ' + name, on_gpu, args: [start, command, 'demo'], kwargs: options)
  test('check, ' + name, on_gpu, args: [start, command, 'check'], kwargs: options)
  foreach stream, program : has_nvcc ? kernels : {}
    test('kernels, @0@, @1@'.format(stream, name), on_gpu, args: [start, program], kwargs: options)
  endforeach
  foreach order : name == 'contexts' ? [] : ['first', 'last']
    test('loaded @0@ beside PyTorch and CuPy, @1@'.format(order, name), on_gpu,
         args: [command, 'python3', files('c/guest.py'), libgpuctx, order], kwargs: options)
  endforeach
endforeach

# The tests provoke errors of CUDA's API, so those are not reported; the demo provokes none.
# [process] tests fork, exit or hide the GPUs, which the tool does not survive. [greedy] ones take all memory.
memcheck = find_program('compute-sanitizer', required: false)
foreach name, env : memcheck.found() ? {'whole': {}, 'sliced': sliced} : {}
  checked = [command, memcheck.full_path(), '--error-exitcode=1', '--report-api-errors=no', suite]
  foreach shard : range(6)
    test('@0@, part @1@'.format(name, shard + 1), on_gpu, env: env, suite: 'memcheck', kwargs: common,
         args: [checked, '[any]~[process]~[greedy]', '--shard-count=6', '--shard-index=@0@'.format(shard)])
  endforeach
  test(name + ', demo', on_gpu, args: [command, memcheck.full_path(), '--error-exitcode=1', command, 'demo'], env: env,
       suite: 'memcheck', kwargs: common)
  test(name + ', all memory', on_gpu, args: [checked, '[greedy]'], env: env, suite: 'memcheck', is_parallel: false,
       kwargs: common)
endforeach

test('endurance', on_gpu, args: [command, suite, '[endurance]'], env: sliced, kwargs: on_real)

plugins = [executable('plugin-host', 'device/plugin_host.cpp', dependencies: dependency('dl'))]
foreach name : ['one', 'two']
  plugins += shared_module('plugin-' + name, 'device/plugin.cpp', dependencies: gpuctx, gnu_symbol_visibility: 'hidden')
endforeach
test('two plug-ins', command, args: ['simulate', '--gpus', '2', '--', plugins], suite: 'simulator', kwargs: common)
test('two plug-ins', on_gpu, args: [command, plugins], env: sliced, kwargs: on_real)

own_runtime = executable('own-runtime', 'run/own_runtime.cpp', 'run/own_error.cpp',
                         dependencies: [gpuctx, dependency('dl')], gnu_symbol_visibility: 'hidden',
                         override_options: ['unity=off'])
test('a last error of its own', command, args: ['simulate', '--gpus', '2', '--', own_runtime], suite: 'simulator',
     kwargs: common)

openmp = dependency('openmp', language: 'cpp', required: false)
if openmp.found()
  test('OMP_PROC_BIND', command, env: {'OMP_PROC_BIND': 'true', 'OMP_PLACES': 'threads'}, suite: 'simulator', kwargs: common,
       args: ['simulate', '--gpus', '2', '--', executable('openmp', 'run/openmp.cpp', dependencies: [gpuctx, openmp])])
endif

if has_jit
  test('run-time compilation', suite, args: '[jit]', kwargs: common)
  test('run-time kernels', command, args: ['simulate', '--gpus', 'h100,a100,t4', '--', suite, '[launch]'],
       suite: 'simulator', kwargs: common)
endif

if has_mpi
  subdir('mpi')
endif

if has_fortran
  module_test = executable('module', 'c/module.f90', dependencies: gpuctx_fortran, kwargs: in_fortran)
  test('Fortran', command, args: ['simulate', '--gpus', 'h100,a100,t4', '--', module_test], suite: 'simulator',
       kwargs: common)
  test('Fortran', on_gpu, args: [command, module_test], env: sliced, kwargs: on_real)
endif

foreach way : ['exports', 'pkg-config', 'fortran', 'mpi', 'nvcc', 'cmake', 'meson']
  test(
    way,
    find_program('package/installed'),
    args: [meson.global_build_root(), get_option('prefix'), get_option('bindir'), get_option('libdir'),
           meson.project_source_root() / 'docs/examples', way],
    suite: 'installed',
    kwargs: common + {'depends': installed_targets},
  )
endforeach

if has_nvcc and has_mpi
  subdir('docs')
endif

if get_option('sanitizers')
  subdir('sanitized')
endif
