project(
  'opkiln',
  'cpp',
  version: '1.1.0',
  meson_version: '>=0.61',
  default_options: ['cpp_std=c++20', 'optimization=2', 'debug=false', 'warning_level=3', 'werror=true'],
)

cpp = meson.get_compiler('cpp')
add_project_arguments('-Wshadow', language: 'cpp')

subdir('packaging/mp11')
opkiln_dep = declare_dependency(include_directories: 'include', dependencies: mp11_dep)
meson.override_dependency('opkiln', opkiln_dep)

subdir('packaging/gpu')

if meson.is_subproject()
  subdir_done()
endif

install_subdir('include/ops', install_dir: get_option('includedir'))
import('pkgconfig').generate(
  name: 'opkiln',
  description: 'Vision and neural-network kernels as C++20 headers; needs Boost.Mp11',
  install_dir: get_option('datadir') / 'pkgconfig',
)
subdir('packaging/cmake')

if host_machine.system() == 'none'
  subdir('examples/firmware')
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
