# Every GPU kernel, in shims that each platform compiles. The slowest files come first.
shims = files('depthwise.cpp', 'conv1x1.cpp', 'dense.cpp', 'arrays.cpp', 'layers.cpp', 'local.cpp',
              'movement.cpp', 'reductions.cpp')
shim_args = [engines_flag, '-I' + meson.project_source_root() / 'tests']
device_deps = []

if get_option('simt')
  with_double = cublas_headers_dep.found()
  simt_deps = [kernel_user_dep, cublas_headers_dep, dependency('boost', modules: 'context')]
  device_deps += declare_dependency(
    link_with: static_library(
      'simt',
      shims,
      '../simt/pipeline_shim.cpp',
      '../simt/executor.cpp',
      '../simt/stage.cpp',
      '../simt/stream.cpp',
      with_double ? '../simt/cublas_double.cpp' : [],
      cpp_args: ['-fno-strict-aliasing', with_double ? '-DOPKILN_WITH_CUBLAS' : []],
      dependencies: simt_deps,
      include_directories: '../../examples',
    ),
    compile_args: '-fno-strict-aliasing',
    dependencies: simt_deps,
  )
endif

if opkiln_cuda_dep.found()
  with_cublas = opkiln_cublas_dep.found() ? ['-DOPKILN_WITH_CUBLAS'] : []
  device_deps += declare_dependency(
    link_with: static_library(
      'cuda_kernels',
      cuda_shim.process(shims, extra_args: shim_args + strict_cuda + with_cublas),
      'vendor_stage.cpp',
      cpp_args: with_cublas,
      dependencies: [kernel_user_dep, vendor_header_dep, opkiln_cuda_dep],
      build_by_default: false,
    ),
    dependencies: [opkiln_cuda_dep, opkiln_cublas_dep],
  )
endif

if opkiln_hip_dep.found()
  device_deps += declare_dependency(
    link_with: static_library(
      'hip_kernels',
      hip_shim.process(shims, extra_args: shim_args + strict_hip),
      'vendor_stage.cpp',
      dependencies: [kernel_user_dep, vendor_header_dep, opkiln_hip_dep],
      build_by_default: false,
    ),
    dependencies: opkiln_hip_dep.partial_dependency(link_args: true, links: true),
  )
endif

# A sample, from both vendors in one program.
sample_objects = []
sample_args = []
sample_sources = files('sample_shim.cu', 'sample_layers.cu', 'direct_use.cu')
if opkiln_cuda_dep.found()
  sample_objects += cuda_shim.process(sample_sources, extra_args: strict_cuda + with_cublas)
  sample_args += ['-DOPKILN_WITH_CUDA', with_cublas]
endif
if opkiln_hip_dep.found()
  sample_objects += hip_shim.process(sample_sources, extra_args: strict_hip)
  sample_args += '-DOPKILN_WITH_HIP'
endif
if sample_args.length() > 0
  sample = static_library('sample', sample_objects)
  no_device = executable(
    'no-device',
    'no_device.cpp',
    link_with: sample,
    cpp_args: sample_args,
    dependencies: [opkiln_cuda_dep, opkiln_cublas_dep, opkiln_hip_dep],
  )
  test('no device', no_device, env: {'CUDA_VISIBLE_DEVICES': '-1', 'HIP_VISIBLE_DEVICES': '-1'}, suite: 'vendors')
endif
if opkiln_cublas_dep.found() and opkiln_hip_dep.found() and cpp.has_header('dlpack/dlpack.h')
  wrong_device = executable(
    'wrong-device',
    'wrong_device_test.cpp',
    'margins_test.cpp',
    'runtime_double.cpp',
    'vendor_stage.cpp',
    '../support/main.cpp',
    '../support/property.cpp',
    link_with: sample,
    dependencies: [
      kernel_user_dep,
      vendor_header_dep,
      rapidcheck,
      opkiln_cublas_dep,
      opkiln_hip_dep.partial_dependency(link_args: true, links: true),
    ],
    override_options: 'optimization=0',
  )
  test('wrong device', wrong_device, suite: 'vendors')
endif
if opkiln_cublas_dep.found() and opkiln_hip_dep.found()
  test('gpu builds', find_program('python3'), args: files('test_builds.py'), suite: 'vendors', timeout: 900)
endif
