is_x86 = host_machine.cpu_family() == 'x86_64'
is_arm = host_machine.cpu_family() == 'aarch64'

# In the order of `testing::engine`.
engine_bits = 0
bit = 1
device_engines = []
foreach name, is_built : {
  'avx512_vnni': is_x86 and 'avx512_vnni' in get_option('test_isas'),
  'avx512': is_x86 and 'avx512' in get_option('test_isas'),
  'avx_vnni': is_x86 and 'avx_vnni' in get_option('test_isas'),
  'avx2': is_x86 and 'avx2' in get_option('test_isas'),
  'neon_dot': is_arm and 'neon_dot' in get_option('test_isas'),
  'neon': is_arm and 'neon' in get_option('test_isas'),
  'portable': 'portable' in get_option('test_isas'),
  'simt32': get_option('simt'),
  'simt32_reversed': get_option('simt'),
  'simt64': get_option('simt'),
  'simt64_reversed': get_option('simt'),
  'simt_cublas': get_option('simt') and cublas_headers_dep.found(),
  'cuda': opkiln_cuda_dep.found(),
  'cuda_cublas': opkiln_cublas_dep.found(),
  'hip': opkiln_hip_dep.found(),
}
  bit = bit * 2
  engine_bits += is_built ? bit : 0
  device_engines += is_built and bit >= 256 ? [name] : []
endforeach
engines_flag = '-DOPKILN_TEST_ENGINES=@0@'.format(engine_bits)
kernel_user_dep = declare_dependency(
  compile_args: engines_flag,
  include_directories: '..',
  dependencies: opkiln_dep,
)

# A build of the executor spends its sanitizers on the GPU kernels. Another build checks the rest.
beside_simt = get_option('simt') ? ['-fno-sanitize=all'] : []

# Every kernel on every engine, compiled once and reached through the run-time dispatch. The
# operators of one file share most of their code. The slowest files come first.
all_kernels_dep = declare_dependency(
  link_with: static_library(
    'all_kernels',
    'depthwise.cpp',
    'relayout.cpp',
    'conv1x1.cpp',
    'local.cpp',
    'rotate.cpp',
    cpp_args: beside_simt,
    dependencies: kernel_user_dep,
    build_by_default: false,
  ),
  dependencies: kernel_user_dep,
)
weightless_kernels = static_library(
  'weightless_kernels',
  'weightless.cpp',
  cpp_args: beside_simt,
  dependencies: kernel_user_dep,
  build_by_default: false,
)
