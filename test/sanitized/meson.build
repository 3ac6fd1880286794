# Builds the library and its tests again for each sanitizer. The simulator and the command are not instrumented.
unity = ['unity_size=100', 'optimization=0', 'werror=false']
needs = [cuda, has_jit ? nvrtc : [], dependency('dl'), eigen, fmt, json, threads]
# By default the thread sanitizer sleeps for a second at each exit, and many tests start a process.
options = {
  'TSAN_OPTIONS': 'halt_on_error=1 die_after_fork=0 atexit_sleep_ms=100',
  'UBSAN_OPTIONS': 'halt_on_error=1 print_stacktrace=1 suppressions="@0@/known"'.format(meson.current_source_dir()),
}

foreach name, kinds : {'address': 'address,undefined', 'thread': 'thread'}
  flags = ['-fsanitize=' + kinds, '-fno-omit-frame-pointer', '-g1']
  sanitized = {'include_directories': [public_headers, private_headers, test_headers], 'override_options': unity}
  parts = []
  foreach part, sources : {'arithmetic': arithmetic_sources, 'library': library_sources,
                           'jit': has_jit ? jit_sources : []}
    parts += static_library(part + '-' + name, sources, cpp_args: flags, dependencies: needs, kwargs: sanitized)
  endforeach
  program = executable('suite-' + name, suite_sources, cpp_args: flags + build_dir, link_args: flags, link_with: parts,
                       link_whole: test_main, dependencies: needs + catch2, kwargs: sanitized)

  checked = common + {'suite': 'sanitizers', 'env': options}
  test(kinds + ', faults and compilation', program, args: ['-#', '[simulated]~[#check]~[#command]~[#typing]~[unsanitized],[jit]'],
       kwargs: checked)
  test(kinds + ', 4 unequal GPUs', command, args: ['simulate', '--gpus', 'h100,a100,v100,t4', '--', program, '[any]'],
       kwargs: checked)
endforeach
