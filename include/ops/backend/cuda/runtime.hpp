// The host half of gpu/vocabulary.hpp in CUDA.
#pragma once

#include <cuda_runtime.h>

#include <cstddef>

#include <ops/backend/gpu/vocabulary.hpp>

namespace opkiln::detail::on_cuda {

template <class Backend>
inline constexpr bool serves = backend(Backend{}) == backend(cuda{});

inline cudaStream_t native(stream_ref stream) { return static_cast<cudaStream_t>(stream.handle); }

inline status outcome_of(const char* call, cudaError_t error) {
  if (error == cudaSuccess) return {};
  // It is reported here, so the caller's next cudaGetLastError should not find it again.
  static_cast<void>(cudaGetLastError());
  return {error == cudaErrorMemoryAllocation ? errc::out_of_memory : errc::device_failure,
          "{} failed with {}: {}",
          {call, cudaGetErrorName(error), cudaGetErrorString(error)}};
}

inline status find_device() {
  int count = 0;
  const cudaError_t error = cudaGetDeviceCount(&count);
  if (error == cudaSuccess && count > 0) return {};
  return {errc::no_device,
          "no device: CUDA finds no GPU that it can use ({})",
          {cudaGetErrorString(error)}};
}

inline status current_device(int& device) {
  return outcome_of("cudaGetDevice", cudaGetDevice(&device));
}

inline status find_code(void (*kernel)()) {
  cudaFuncAttributes attributes{};
  const cudaError_t error =
      cudaFuncGetAttributes(&attributes, reinterpret_cast<const void*>(kernel));
  const status outcome = outcome_of("cudaFuncGetAttributes", error);
  // The last three concern PTX, which the driver takes only where no machine code fits.
  if (error != cudaErrorNoKernelImageForDevice && error != cudaErrorInvalidDeviceFunction &&
      error != cudaErrorUnsupportedPtxVersion && error != cudaErrorJitCompilerNotFound &&
      error != cudaErrorJitCompilationDisabled) {
    return outcome;
  }
  int device = 0;
  int major = 0;
  int minor = 0;
  if (auto asked = current_device(device); !asked) return asked;
  static_cast<void>(cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, device));
  static_cast<void>(cudaDeviceGetAttribute(&minor, cudaDevAttrComputeCapabilityMinor, device));
  return {errc::no_device,
          "no device: the kernel has no code for GPU {} ({}); compile it for sm_{}{}",
          {device, cudaGetErrorName(error), major, minor}};
}

// Unlike <<<>>>, this gives the launch's own error and not some earlier one.
template <class... Arguments>
status start_kernel(void (*kernel)(Arguments...), const launch_shape& shape,
                    Arguments... arguments) {
  void* addresses[] = {&arguments...};
  return outcome_of(
      "cudaLaunchKernel",
      cudaLaunchKernel(reinterpret_cast<const void*>(kernel), dim3(shape.blocks),
                       dim3(shape.threads), addresses, shape.shared_bytes, native(shape.stream)));
}

inline status fill(void* first, int byte, std::size_t bytes, stream_ref stream) {
  return outcome_of("cudaMemsetAsync", cudaMemsetAsync(first, byte, bytes, native(stream)));
}
inline status copy(void* to, const void* from, std::size_t bytes, stream_ref stream) {
  return outcome_of("cudaMemcpyAsync",
                    cudaMemcpyAsync(to, from, bytes, cudaMemcpyDeviceToDevice, native(stream)));
}
inline status allocate(void*& first, std::size_t bytes, stream_ref stream) {
  return outcome_of("cudaMallocAsync", cudaMallocAsync(&first, bytes, native(stream)));
}
inline status release(void* first, stream_ref stream) {
  return outcome_of("cudaFreeAsync", cudaFreeAsync(first, native(stream)));
}

inline status allocate_now(void*& first, std::size_t bytes) {
  return outcome_of("cudaMalloc", cudaMalloc(&first, bytes));
}
inline status release_now(void* first) { return outcome_of("cudaFree", cudaFree(first)); }
inline status upload(void* to, const void* from, std::size_t bytes, stream_ref stream) {
  return outcome_of("cudaMemcpyAsync",
                    cudaMemcpyAsync(to, from, bytes, cudaMemcpyHostToDevice, native(stream)));
}
inline status download(void* to, const void* from, std::size_t bytes, stream_ref stream) {
  return outcome_of("cudaMemcpyAsync",
                    cudaMemcpyAsync(to, from, bytes, cudaMemcpyDeviceToHost, native(stream)));
}
inline status wait(stream_ref stream) {
  return outcome_of("cudaStreamSynchronize", cudaStreamSynchronize(native(stream)));
}

inline constexpr device_runtime runtime{&fill, &copy, &allocate, &release, &current_device};

}  // namespace opkiln::detail::on_cuda
