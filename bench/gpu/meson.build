shared_module(
  'opkiln-gpu-bench',
  'entry.cpp',
  cuda_shim.process('shim.cu', extra_args: strict_cuda),
  dependencies: opkiln_cublas_dep,
  build_by_default: false,
)
