examples = {'squares': executable('squares', 'squares.c', dependencies: gpuctx)}
foreach name : ['dot', 'solver', 'steps']
  examples += {name: executable(name, name + '.cpp', dependencies: gpuctx)}
endforeach
if has_fortran
  examples += {'columns': executable('columns', 'columns.f90', dependencies: gpuctx_fortran, kwargs: in_fortran)}
endif
foreach name, example : examples
  test(name + ', simulated', command, args: ['simulate', '--gpus', 'h100,a100,t4', '--', example],
       depends: simulator, suite: 'examples')
  test(name, on_gpu, args: [command, example], suite: ['examples', 'gpu'], is_parallel: false)
endforeach

if has_jit
  example = executable('kernels', 'kernels.cpp', dependencies: gpuctx_jit)
  own_cache = {'XDG_CACHE_HOME': meson.current_build_dir()}
  test('kernels, simulated', command, args: ['simulate', '--gpus', 'h100,a100,t4', '--', example], env: own_cache,
       depends: simulator, suite: 'examples')
  test('kernels', on_gpu, args: [command, example], env: sliced + own_cache, suite: ['examples', 'gpu'],
       is_parallel: false)
endif

if has_nvcc
  cufft = 'cufft' in cuda_libraries ? cuda_libraries['cufft'] : disabler()
  foreach name, libraries : {'focus': [cufft], 'heat': [], 'hologram': [], 'jacobi': [], 'quickstart': [],
                             'tutorial': [cufft]}
    example = executable(name, name + '.cu', dependencies: [gpuctx, libraries], kwargs: with_kernels)
    examples += {name: example}
    checker = name == 'quickstart' ? [files('../../test/docs/readme-output', '../../README.md')] : []
    foreach way_name, way : real_ways
      test(way_name == 'whole' ? name : name + ', ' + way_name, on_gpu, args: [command, checker, way[0], example],
           env: way[1], suite: ['examples', 'gpu'], is_parallel: false)
    endforeach
  endforeach
  # At small sizes. The other two need cuFFT, which is not simulated.
  foreach name, arguments : {'heat': ['128'], 'hologram': ['/dev/null', '3'], 'jacobi': ['48'], 'quickstart': []}
    test(name + ', simulated', command, args: ['simulate', '--gpus', 'h100,a100,t4', '--', examples[name], arguments],
         depends: simulator, suite: 'examples', timeout: 120)
  endforeach
endif

if has_mpi
  dot_ranks = executable('dot_ranks', 'dot_ranks.cpp', dependencies: gpuctx_mpi)
  test('dot_ranks, simulated', launch, args: ['all all none', command, 'simulate', '--gpus', 'h100,a100,t4', '--', dot_ranks],
       depends: simulator, suite: ['examples', 'mpi'], is_parallel: false)
endif
if has_mpi and has_nvcc
  hologram_ranks = executable('hologram_ranks', 'hologram_ranks.cu', dependencies: gpuctx_mpi, kwargs: with_kernels)
  foreach name, views : {'2 ranks': 'all all', '4 ranks': 'all all all all'}
    test('hologram, ' + name, on_gpu, args: [command, same_hologram, examples['hologram'], hologram_ranks, views],
         suite: ['examples', 'mpi', 'gpu'], is_parallel: false, timeout: 120)
  endforeach
endif
