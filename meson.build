project(
  'opkiln',
  'cpp',
  version: '0.1.0',
  meson_version: '>=0.61',
  default_options: ['cpp_std=c++20', 'optimization=2', 'debug=false', 'warning_level=3', 'werror=true'],
)

cpp = meson.get_compiler('cpp')
add_project_arguments('-Wshadow', language: 'cpp')

# Mp11 is all that the library needs of Boost. Meson finds no Boost that has only headers.
boost = dependency('boost', version: '>=1.74', required: false)
if not boost.found()
  cpp.has_header('boost/mp11.hpp', required: true)
endif
opkiln_dep = declare_dependency(include_directories: 'include', dependencies: boost)
meson.override_dependency('opkiln', opkiln_dep)

subdir('gpu')

if meson.is_subproject()
  subdir_done()
endif

fs = import('fs')
# Not dependency('openmp'): Meson 1.0 does not know the OpenMP version of clang 19.
openmp = declare_dependency(compile_args: '-fopenmp', link_args: '-fopenmp')
subdir('examples')
subdir('tests/kernels')
subdir('tests')
if get_option('bench')
  subdir('bench')
endif
if opkiln_cublas_dep.found()
  subdir('bench/gpu')
endif
