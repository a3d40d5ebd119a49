isa_bits = 0
foreach isa, bit : {'avx512_vnni': 2, 'avx512': 4, 'avx2': 8, 'portable': 16}
  isa_bits += isa in get_option('test_isas') ? bit : 0
endforeach
kernel_user_dep = declare_dependency(
  compile_args: '-DOPKILN_TEST_ISAS=@0@'.format(isa_bits),
  include_directories: '..',
  dependencies: opkiln_dep,
)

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
    dependencies: kernel_user_dep,
    build_by_default: false,
  ),
  dependencies: kernel_user_dep,
)
