# Installing the headers should compile nothing. Unoptimised, this compiles in a quarter of the time.
if not get_option('tests').disabled()
  box_blur = executable('box_blur', 'box_blur.cpp', dependencies: opkiln_dep, override_options: 'optimization=0')
  test('box_blur', box_blur, suite: 'examples')
endif

stb = dependency('stb', required: get_option('demo'))
exif = dependency('libexif', required: get_option('demo'))
if stb.found() and exif.found() and cpp.has_header('CLI/CLI.hpp', required: get_option('demo'))
  picture_dep = declare_dependency(
    link_with: static_library('picture', 'demo/picture.cpp', dependencies: [opkiln_dep, stb, exif]),
  )
  demo = executable(
    'opkiln-demo',
    'demo/main.cpp',
    dependencies: [opkiln_dep, picture_dep],
    override_options: get_option('tests').enabled() ? 'optimization=1' : [],
  )
  if opkiln_cuda_dep.found()
    executable(
      'opkiln-demo-cuda',
      'demo/gpu_main.cpp',
      cuda_shim.process('demo/gpu_shim.cu', extra_args: strict_cuda),
      dependencies: [opkiln_cuda_dep, vendor_header_dep, picture_dep],
    )
  endif
  if opkiln_hip_dep.found()
    executable(
      'opkiln-demo-hip',
      'demo/gpu_main.cpp',
      hip_shim.process('demo/gpu_shim.cu', extra_args: strict_hip),
      dependencies: [opkiln_hip_dep, vendor_header_dep, picture_dep],
    )
  endif
endif
