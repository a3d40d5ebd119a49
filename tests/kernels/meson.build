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
    include_directories: '..',
    dependencies: opkiln_dep,
    build_by_default: false,
  ),
  include_directories: '..',
  dependencies: opkiln_dep,
)
