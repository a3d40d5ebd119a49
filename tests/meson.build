rapidcheck = cpp.find_library('rapidcheck', has_headers: 'rapidcheck.h', required: get_option('tests'))
if not rapidcheck.found() or not cpp.has_header('doctest/doctest.h', required: get_option('tests'))
  subdir_done()
endif

test_deps = [opkiln_dep, dependency('threads')]
test_include = include_directories('.')

# Every kernel on every engine, compiled once and reached through the run-time dispatch.
kernel_sources = []
test_sources = []
foreach part : ['conv', 'movement']
  subdir(part)
endforeach

all_kernels = static_library(
  'all_kernels',
  kernel_sources,
  include_directories: test_include,
  dependencies: test_deps,
)
test_support = static_library(
  'test_support',
  'support/guarded_buffer.cpp',
  'support/property.cpp',
  'support/test_tensor.cpp',
  include_directories: test_include,
  dependencies: [test_deps, rapidcheck],
)
unit_tests = executable(
  'opkiln-tests',
  'support/main.cpp',
  test_sources,
  include_directories: test_include,
  link_with: [all_kernels, test_support],
  dependencies: test_deps,
)
test('unit', unit_tests, timeout: 600)
