# A build folder remembers its toolkit, so that reconfiguring in another environment does not change it.
find_cuda = files('find-cuda')
saved_root = meson.current_build_dir() / 'root'
root = fs.exists(saved_root) ? run_command('cat', saved_root, check: true).stdout().strip() : []
search = run_command(find_cuda, host_machine.cpu_family(), root, check: false)
if search.returncode() != 0
  error(search.stderr().strip())
elif search.stderr() != ''
  warning(search.stderr().strip())
endif

toolkit = {}
cuda_includes = []
foreach line : search.stdout().splitlines()
  key = line.split('\t')[0]
  value = line.split('\t')[1]
  if key == 'include'
    cuda_includes += value
  else
    toolkit += {key: value}
  endif
endforeach
message('CUDA', toolkit['version'], 'in', toolkit['root'])
configure_file(output: 'root', command: ['echo', toolkit['root']], capture: true)

cuda_compile_args = []
foreach folder : cuda_includes
  cuda_compile_args += '-isystem' + folder
endforeach
cuda_headers = declare_dependency(compile_args: cuda_compile_args)
cpp.has_header('nvtx3/nvToolsExt.h', dependencies: cuda_headers, required: true)

# cudart is linked dynamically, so that the simulator and the user's code share one runtime with the library.
cuda_libraries = {}
foreach name : ['cudart', 'cublas', 'cusparse', 'nvrtc', 'cufft']
  if name in toolkit
    file = toolkit[name]
    # nvcc rejects a library path that ends in a version number.
    link = file.endswith('.so') ? [file] : ['-L' + fs.parent(file), '-l:' + fs.name(file)]
    cuda_libraries += {name: declare_dependency(link_args: [link, '-Wl,-rpath,' + fs.parent(file)],
                                                dependencies: cuda_headers)}
  endif
endforeach

# The HPC SDK's cuSPARSE cannot find nvJitLink in another folder, and the loader uses a run path only for the direct
# dependencies of a file.
jit_link = []
if 'nvJitLink' in toolkit and fs.parent(toolkit['nvJitLink']) != fs.parent(toolkit['cusparse'])
  jit_link = ['-Wl,-rpath,' + fs.parent(toolkit['nvJitLink']),
              '-Wl,--push-state,--no-as-needed,@0@,--pop-state'.format(toolkit['nvJitLink'])]
endif

cudart = cuda_libraries['cudart']
cuda = declare_dependency(dependencies: [cudart, cuda_libraries['cublas'], cuda_libraries['cusparse']],
                          link_args: jit_link, version: toolkit['version'])
