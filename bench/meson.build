# The peers are dependencies of this program alone.
peers = get_option('peers')
peer_libraries = peers == '' ? [] : [peers / 'lib']
peer_includes = []
foreach folder : ['include', 'include/opencv5', 'include/opencv4']
  folder = (peers == '' ? '/usr' : peers) / folder
  if fs.is_dir(folder) and folder != '/usr/include'
    peer_includes += ['-isystem', folder]
  endif
endforeach
if cpp.get_define('DNNL_VERSION_MAJOR', prefix: '#include <dnnl_version.h>', args: peer_includes) != '3'
  error('the benchmark needs oneDNN 3.x; give its prefix with -Dpeers=DIR')
endif

executable(
  'opkiln-bench',
  'fixed_kernels.cpp',
  'main.cpp',
  'onednn.cpp',
  'onednn_convolution.cpp',
  'onednn_local.cpp',
  'opencv.cpp',
  'operands.cpp',
  'ours.cpp',
  'race.cpp',
  'report.cpp',
  'roofline.cpp',
  'workload.cpp',
  cpp_args: [
    peer_includes,
    '-DCSV_IO_NO_THREAD',
    cpp.get_supported_arguments('-Wno-stringop-truncation'),  # In the CSV reader's header.
    '-DOPKILN_BENCH_WORKLOADS="@0@"'.format(meson.current_source_dir() / 'workloads.csv'),
  ],
  # The peers may need a newer C++ library than the system's.
  link_args: '-Wl,--allow-shlib-undefined',
  build_rpath: ':'.join(peer_libraries),
  dependencies: [
    all_kernels_dep,
    dependency('benchmark'),
    openmp,
    cpp.find_library('dnnl', dirs: peer_libraries),
    cpp.find_library('opencv_core', dirs: peer_libraries),
  ],
)
