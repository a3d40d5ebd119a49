rapidcheck = cpp.find_library('rapidcheck', has_headers: 'rapidcheck.h', required: get_option('tests'))
if not rapidcheck.found() or not cpp.has_header('doctest/doctest.h', required: get_option('tests'))
  subdir_done()
endif

test_deps = [opkiln_dep, dependency('threads')]
test_include = include_directories('.')

# Every kernel on every engine, compiled once and reached through the run-time dispatch. The
# operators of one file share most of their code. The slowest file comes first.
all_kernels = static_library(
  'all_kernels',
  'kernels/depthwise.cpp',
  'kernels/conv1x1.cpp',
  'kernels/local.cpp',
  include_directories: test_include,
  dependencies: test_deps,
)
# Test code is not optimised: it compiles faster, and the time goes into the reference anyway.
test_support = static_library(
  'test_support',
  'support/conv_problem.cpp',
  'support/conv_run.cpp',
  'support/guarded_buffer.cpp',
  'support/property.cpp',
  'support/subject.cpp',
  'support/test_tensor.cpp',
  include_directories: test_include,
  dependencies: [test_deps, rapidcheck],
  override_options: 'optimization=1',
)
unit_tests = executable(
  'opkiln-tests',
  'support/main.cpp',
  'conv/agreement.cpp',
  'conv/agreement_test.cpp',
  'conv/generate.cpp',
  include_directories: test_include,
  link_with: [test_support, all_kernels],
  dependencies: test_deps,
  override_options: 'optimization=1',
)
test('unit', unit_tests, timeout: 600)
