foreach name : ['dot', 'steps']
  example = executable(name, name + '.cpp', dependencies: gpuctx)
  test(name + ', simulated', command, args: ['simulate', '--gpus', 'h100,a100,t4', '--', example],
       depends: simulator, suite: 'examples')
  test(name, on_gpu, args: [command, example], suite: ['examples', 'gpu'], is_parallel: false)
endforeach

if has_nvcc
  hologram = executable('hologram', 'hologram.cu', dependencies: gpuctx, kwargs: with_kernels)
  foreach name, env : {'whole': {}, 'sliced': sliced}
    test('hologram, ' + name, on_gpu, args: [command, hologram], env: env, suite: ['examples', 'gpu'],
         is_parallel: false)
  endforeach
endif
