launch = find_program('launch')
same_hologram = files('same-hologram')
ranks_sources = files('world.cpp', 'allocation.cpp', 'arrays.cpp', 'cluster.cpp', '../support/cuda.cpp')
ranks = executable(
  'ranks',
  ranks_sources,
  include_directories: test_headers,
  override_options: ['optimization=0'],
  export_dynamic: true,
  dependencies: [gpuctx_mpi, catch2, dependency('dl')],
)

# What each rank sees, the GPUs that it must be assigned, and the machine.
unequal = ['--gpus', 'h100,a100,v100,t4']
foreach name, job : {
  '1 rank': ['all', '0123', unequal],
  '2 ranks': ['2 0,1,3', '2 013', unequal + '--no-p2p'],
  '3 ranks, one without a GPU': ['0,1,2,3 none 3,2,1,0', '01 none 23', unequal],
  '8 ranks': ['all all all all all all 4,5,6 none', '0 1 2 3 4 5 6 none', ['--gpus', 'h100,a100,v100,t4,t4,a100,h100']],
  '3 ranks on 2 GPUs': ['all all 1,0', '0 0 1', ['--gpus', 'h100,t4']],
}
  test(name, launch, args: [job[0], command, 'simulate', job[2], '--', ranks, '[binding],[ranks]'],
       env: {'EXPECTED_GPUS': job[1], 'OMPI_MCA_opal_cuda_support': '0'}, suite: 'mpi', is_parallel: false,
       kwargs: common)
endforeach
foreach name, job : {
  'each rank is shown its own GPU': ['3 1 0 2', '3 1 0 2', unequal],
  'more ranks than exclusive GPUs': ['all all all', '0 none 1',
                                     ['--gpus', '2', '--fault', 'exclusive:0', '--fault', 'exclusive:1']],
  'exclusive GPUs, one under MPS': ['all all all', '1 0 1',
                                    ['--gpus', '2', '--fault', 'exclusive:0', '--fault', 'exclusive:1', '--fault', 'mps:1']],
  'a busy and a prohibited GPU': ['all all', '0 2', ['--gpus', '4', '--fault', 'busy:1', '--fault', 'prohibited:3']],
}
  test(name, launch, args: [job[0], command, 'simulate', job[2], '--', ranks, '[binding]'],
       env: {'EXPECTED_GPUS': job[1], 'OMPI_MCA_opal_cuda_support': '0'}, suite: 'mpi', is_parallel: false,
       kwargs: common)
endforeach

test('no memory', launch, args: ['all none all', command, 'simulate', unequal, '--', ranks, '[allocation]'],
     suite: 'mpi', is_parallel: false, kwargs: common)

# The library and its tests once more against MPICH, as unity builds. Its ranks never yield their cores while they
# wait, so three of them run only the tests that need three.
mpich = get_option('mpich')
if mpich != ''
  against_mpich = {
    'cpp_args': ['-I' + mpich / 'include', '-DMPICH_SKIP_MPICXX'],
    'include_directories': [private_headers, test_headers],
    'override_options': ['unity_size=100', 'optimization=0'],
  }
  ranks_mpich = executable(
    'ranks-mpich',
    ranks_sources,
    link_with: [static_library('gpuctx-mpich', mpi_sources, dependencies: [gpuctx, fmt], kwargs: against_mpich),
                arithmetic],
    link_args: mpich / 'lib/libmpi.so',
    build_rpath: mpich / 'lib',
    export_dynamic: true,
    dependencies: [gpuctx, catch2, dependency('dl')],
    kwargs: against_mpich,
  )
  foreach name, job : {
    '1 rank': ['all', '0123', '[binding],[ranks]'],
    '2 ranks': ['2 0,1,3', '2 013', '[binding],[ranks],[allocation]'],
    '3 ranks, one without a GPU': ['0,1,2,3 none 3,2,1,0', '01 none 23', '[levels]'],
  }
    test(name, launch, args: [job[0], command, 'simulate', unequal, '--', ranks_mpich, job[2]],
         env: {'EXPECTED_GPUS': job[1], 'MPIRUN': mpich / 'bin/mpirun'}, suite: 'mpich', is_parallel: false,
         kwargs: common)
  endforeach
endif

foreach name, job : {
  '2 ranks': ['all all', '[ranks]', {}],
  '3 ranks, sliced, one without a GPU': ['all none all', '[ranks]', sliced],
  '2 ranks, huge arrays': ['all all', '[huge]', {}],
}
  test(name, on_gpu, args: [command, launch.full_path(), job[0], ranks, job[1]], env: job[2],
       kwargs: on_real + {'suite': ['mpi', 'gpu']})
endforeach
