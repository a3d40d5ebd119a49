# For each vendor, a generator that compiles shims and a dependency to link them with. Meson has no
# HIP language, and before 1.12 it does not track the headers of CUDA files.
absent = dependency('', required: false)
shim_flags = ['-std=c++20', '-O2', '-I' + meson.project_source_root() / 'include', mp11_flags]
shim_files = ['@EXTRA_ARGS@', '-MD', '-MF', '@DEPFILE@', '-c', '@INPUT@', '-o', '@OUTPUT@']

nvcc = find_program('nvcc', required: get_option('cuda'))
# The double of cuBLAS needs a toolkit's headers, but not the option `cuda`.
toolkit_nvcc = nvcc
if not nvcc.found() and get_option('simt')
  toolkit_nvcc = find_program('nvcc', '/usr/local/cuda/bin/nvcc', required: get_option('cublas'))
endif
cublas_lt = absent
if toolkit_nvcc.found()
  subdir('toolkit')
  cublas_lt = get_option('cublas').disabled() ? absent : toolkit_libraries.get('cublasLt', absent)
endif

opkiln_cuda_dep = absent
opkiln_cublas_dep = absent
if nvcc.found()
  opkiln_cuda_dep = declare_dependency(dependencies: [opkiln_dep, toolkit_libraries['cudart']])
  if cublas_lt.found()
    opkiln_cublas_dep = declare_dependency(dependencies: [opkiln_cuda_dep, cublas_lt])
  endif
  targets = []
  foreach number : get_option('nvidia_architectures')
    targets += '-gencode=arch=compute_@0@,code=sm_@0@'.format(number)
  endforeach
  targets += '-gencode=arch=compute_@0@,code=compute_@0@'.format(get_option('nvidia_architectures')[-1])
  cuda_shim = generator(
    nvcc,
    arguments: [shim_flags, targets, '-Xcompiler=-fPIC', '-x', 'cu', shim_files],
    output: '@BASENAME@.cuda.o',
    depfile: '@BASENAME@.cuda.d',
  )
endif

hipcc = find_program('hipcc', required: get_option('hip'))
opkiln_hip_dep = absent
if hipcc.found()
  # ROCm's own packages live beside the compiler, outside the system's folders. The PATH may have
  # only a link to it.
  real_hipcc = run_command('realpath', hipcc.full_path(), check: true).stdout().strip()
  rocm = import('fs').parent(import('fs').parent(real_hipcc))
  opkiln_hip_dep = declare_dependency(
    compile_args: ['-D__HIP_PLATFORM_AMD__', rocm == '/usr' ? [] : '-isystem' + rocm / 'include'],
    dependencies: [opkiln_dep, cpp.find_library('amdhip64', dirs: rocm == '/usr' ? [] : rocm / 'lib')],
  )
  targets = []
  foreach name : get_option('amd_architectures')
    targets += '--offload-arch=' + name
  endforeach
  hip_shim = generator(
    hipcc,
    arguments: [shim_flags, targets, '-fPIC', '-x', 'hip', shim_files],
    output: '@BASENAME@.hip.o',
    depfile: '@BASENAME@.hip.d',
  )
endif

if meson.is_subproject()
  subdir_done()
endif

# This project's own shims allow no warning and no spill, and build as PyTorch's extensions must.
strict_cuda = ['-Xcompiler=-Wall,-Wextra', '-Xptxas=-warn-spills,-warn-lmem-usage']
strict_hip = ['-Wall', '-Wextra', '-Wshadow']
if get_option('werror')
  strict_cuda += ['-Werror=all-warnings', '-Xcompiler=-Werror', '-Xptxas=-Werror']
  strict_hip += '-Werror'
endif
foreach what : ['HALF_OPERATORS', 'HALF_CONVERSIONS', 'HALF2_OPERATORS', 'BFLOAT16_CONVERSIONS']
  strict_cuda += '-D__CUDA_NO_@0@__'.format(what)
endforeach
vendor_header_dep = declare_dependency(include_directories: '..')

cublas_headers_dep = absent
if get_option('simt') and cublas_lt.found()
  cublas_headers_dep = declare_dependency(compile_args: toolkit_includes)
endif
