project('outside', 'cpp', default_options: ['cpp_std=c++20'])

executable('dot', '../dot.cpp', dependencies: dependency('gpuctx'))
