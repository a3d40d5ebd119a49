rapidcheck = cpp.find_library('rapidcheck', has_headers: 'rapidcheck.h', required: get_option('tests'))
if not rapidcheck.found() or not cpp.has_header('doctest/doctest.h', required: get_option('tests'))
  subdir_done()
endif

test_deps = [all_kernels_dep, dependency('threads')]

# Test code is optimised less: it compiles faster, and the time goes into the reference anyway.
test_support = static_library(
  'test_support',
  'support/conv_problem.cpp',
  'support/conv_run.cpp',
  'support/guarded_buffer.cpp',
  'support/property.cpp',
  'support/subject.cpp',
  'support/test_tensor.cpp',
  dependencies: [test_deps, rapidcheck],
  override_options: 'optimization=1',
)
unit_tests = executable(
  'opkiln-tests',
  'support/main.cpp',
  'conv/agreement.cpp',
  'conv/agreement_test.cpp',
  'conv/generate.cpp',
  'movement/relayout_test.cpp',
  'movement/rotate_test.cpp',
  link_with: test_support,
  dependencies: test_deps,
  override_options: 'optimization=1',
)
test('unit', unit_tests, timeout: 600)
