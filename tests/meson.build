wanted = get_option('tests')
rapidcheck = cpp.find_library('rapidcheck', has_headers: 'rapidcheck.h', required: wanted)
has_all = rapidcheck.found()
foreach header : ['doctest/doctest.h', 'nlohmann/json.hpp', 'CLI/CLI.hpp', 'omp.h']
  has_all = has_all and cpp.has_header(header, required: wanted)
endforeach
if not has_all
  subdir_done()
endif

# Test code is optimised less: it compiles faster, and the time goes into the reference anyway.
quick = 'optimization=1'
subdir('device')
test_support_dep = declare_dependency(
  link_with: static_library(
    'test_support',
    'support/conv_problem.cpp',
    'support/conv_run.cpp',
    'support/guarded_buffer.cpp',
    'support/property.cpp',
    'support/subject.cpp',
    'support/test_tensor.cpp',
    dependencies: [all_kernels_dep, rapidcheck],
    override_options: quick,
  ),
  dependencies: [all_kernels_dep, device_deps, dependency('threads')],
)
test_main = static_library(
  'test_main',
  'support/main.cpp',
  'conv/agreement.cpp',
  'conv/generate.cpp',
  cpp_args: beside_simt,
  dependencies: test_support_dep,
  override_options: quick,
)

conv_tests = executable(
  'conv-tests',
  'conv/agreement_test.cpp',
  'conv/hard_cases_test.cpp',
  'conv/identities_test.cpp',
  'conv/refusals_test.cpp',
  'conv/sharing_test.cpp',
  'conv/usual_layers_test.cpp',
  device_engines.length() > 0 ? ['conv/device_shapes_test.cpp', 'device/long_sums_test.cpp'] : [],
  opkiln_cuda_dep.found() ? ['device/graph_test.cpp', 'device/margins_test.cpp'] : [],
  cpp_args: beside_simt,
  link_whole: test_main,
  dependencies: [test_support_dep, vendor_header_dep],
  override_options: quick,
)
movement_tests = executable(
  'movement-tests',
  'movement/megdnn_test.cpp',
  'movement/relayout_test.cpp',
  'movement/rotate_test.cpp',
  cpp_args: beside_simt,
  link_whole: test_main,
  dependencies: test_support_dep,
  override_options: quick,
)
layer_tests = executable(
  'layer-tests',
  'layers/dense_test.cpp',
  'layers/elementwise_test.cpp',
  'layers/firmware_test.cpp',
  'layers/fused_test.cpp',
  'layers/long_sums_test.cpp',
  'layers/preprocess_test.cpp',
  'layers/reductions_test.cpp',
  'layers/transposed_test.cpp',
  'layers/winograd_test.cpp',
  link_whole: test_main,
  link_with: weightless_kernels,
  dependencies: test_support_dep,
  override_options: quick,
)
constant_tests = executable(
  'constant-tests',
  'layers/constant_plans_test.cpp',
  'layers/own_types_test.cpp',
  link_whole: test_main,
  link_with: weightless_kernels,
  dependencies: test_support_dep,
)
array_tests = executable(
  'array-tests',
  'arrays/accuracy_test.cpp',
  'arrays/constant_plans_test.cpp',
  'arrays/functions_test.cpp',
  'arrays/map_test.cpp',
  'arrays/normalization_test.cpp',
  'arrays/products_test.cpp',
  'arrays/reduce_test.cpp',
  'arrays/sampling_test.cpp',
  'arrays/test_array.cpp',
  link_whole: test_main,
  dependencies: test_support_dep,
  override_options: quick,
)
# Where nothing is inlined, functions hold wide vectors in code for the baseline.
unoptimised_tests = executable(
  'unoptimised-tests',
  'arrays/map_test.cpp',
  'arrays/test_array.cpp',
  link_whole: test_main,
  dependencies: test_support_dep,
  override_options: 'optimization=0',
)
test('arrays', array_tests, suite: 'unit', timeout: 1200, priority: 1)
test('unoptimised', unoptimised_tests, env: {'OPKILN_EFFORT': '0.1'}, suite: 'unit', timeout: 600)
core_tests = executable(
  'core-tests',
  'core/kernel_types_test.cpp',
  link_whole: test_main,
  dependencies: [test_support_dep, openmp],
  override_options: quick,
)
small_tests = executable(
  'small-tests',
  'conv/small_kernels_test.cpp',
  link_whole: test_main,
  dependencies: test_support_dep,
  override_options: 'optimization=s',
)
test('constant', constant_tests, suite: 'unit', timeout: 600)
test('small', small_tests, suite: 'unit', timeout: 600)
test('conv', conv_tests, suite: 'unit', timeout: 1200, priority: 2)
test('movement', movement_tests, suite: 'unit', timeout: 1200, priority: 1)
test('layers', layer_tests, suite: 'unit', timeout: 1200, priority: 1)
test('core', core_tests, suite: 'unit', timeout: 600)
if device_engines.length() > 0
  # Those of the layers' and the arrays' tests that have cases for devices.
  device_layer_tests = executable(
    'device-layer-tests',
    'arrays/map_test.cpp',
    'arrays/normalization_test.cpp',
    'arrays/products_test.cpp',
    'arrays/reduce_test.cpp',
    'arrays/sampling_test.cpp',
    'arrays/test_array.cpp',
    'layers/dense_test.cpp',
    'layers/elementwise_test.cpp',
    'layers/fused_test.cpp',
    'layers/preprocess_test.cpp',
    'layers/reductions_test.cpp',
    'layers/transposed_test.cpp',
    cpp_args: beside_simt,
    link_whole: test_main,
    link_with: weightless_kernels,
    dependencies: test_support_dep,
    override_options: 'optimization=0',
  )
endif
foreach name : device_engines
  only = {'OPKILN_SUITE': name}
  # The largest cases are about limits, which the thread order does not touch.
  shorter = name.endswith('reversed') ? ['--test-case-exclude=large extents*'] : []
  test('conv on ' + name, conv_tests, args: shorter, env: only, suite: ['device', name], timeout: 1200, priority: 2)
  test('layers on ' + name, device_layer_tests, env: only, suite: ['device', name], timeout: 1200, priority: 2)
  if not name.endswith('cublas')
    test('movement on ' + name, movement_tests, env: only, suite: ['device', name], timeout: 1200, priority: 1)
  endif
endforeach
if get_option('simt')
  simt_tests = executable(
    'simt-tests',
    'simt/constant_plans_test.cpp',
    'simt/executor_test.cpp',
    'simt/interface_test.cpp',
    cublas_headers_dep.found() ? 'simt/cublas_test.cpp' : [],
    link_whole: test_main,
    dependencies: test_support_dep,
    include_directories: '../examples',
    override_options: quick,
  )
  test('simt', simt_tests, suite: 'device', timeout: 600)
endif

conformance = executable(
  'opkiln-conformance',
  'conformance/case_tensor.cpp',
  'conformance/convolution.cpp',
  'conformance/main.cpp',
  'conformance/movement.cpp',
  cpp_args: beside_simt,
  dependencies: test_support_dep,
  override_options: 'optimization=0',
)

python = import('python').find_installation()
test('headers', python, args: [files('build/test_headers.py'), cpp.cmd_array()], suite: 'tools', timeout: 600, priority: 2)
test('docs', python, args: [files('build/test_docs.py'), cpp.cmd_array()], suite: 'tools', timeout: 300)
test('own types', python, args: [files('build/test_own_types.py'), cpp.cmd_array()], suite: 'tools', timeout: 300)
test('gpu-check', python, args: files('device/test_gpu_check.py'), suite: 'tools', timeout: 120)
test('structure', python, args: files('build/test_structure.py'), suite: 'tools')
test('ci', python, args: files('build/test_ci.py'), suite: 'tools', timeout: 120)
test('conformance', python, args: [files('build/test_conformance.py'), conformance], suite: 'tools')
if is_variable('demo')
  test('demo', python, args: [files('build/test_demo.py'), demo], suite: 'tools', timeout: 120)
endif

support_table = executable(
  'support-table',
  'build/support_table.cpp',
  dependencies: kernel_user_dep,
  override_options: 'optimization=0',
)
test('support table', support_table, args: files('../docs/support.md'), suite: 'tools')
test('support table for the generator', support_table, args: files('../generators/opkiln/support.json'), suite: 'tools')
test('generator', python, args: files('generator/test_generate.py'), suite: 'tools', timeout: 300)
test('array entries', python, args: files('generator/test_array_entries.py'), suite: 'tools', timeout: 300)

if get_option('fuzz')
  executable('opkiln-fuzz', 'fuzz/fuzz.cpp', link_args: '-fsanitize=fuzzer', dependencies: test_support_dep)
endif
