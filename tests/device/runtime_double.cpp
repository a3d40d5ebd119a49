#include "device/runtime_double.hpp"

#include <cuda_runtime_api.h>

#include <cstddef>
#include <cstring>
#include <new>

using testing::the_runtime;

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
cudaError_t cudaGetDeviceCount(int* count) {
  *count = 2;
  return cudaSuccess;
}
cudaError_t cudaGetDevice(int* device) {
  *device = the_runtime.current_device;
  return cudaSuccess;
}
cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr which, int /*device*/) {
  *value = which == cudaDevAttrComputeCapabilityMajor ? 8 : 7;
  return cudaSuccess;
}
cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* /*attributes*/, const void* /*kernel*/) {
  return static_cast<cudaError_t>(the_runtime.error_for_code);
}
cudaError_t cudaLaunchKernel(const void* /*kernel*/, dim3 /*grid*/, dim3 /*block*/,
                             void** /*arguments*/, std::size_t /*shared*/,
                             cudaStream_t /*stream*/) {
  ++the_runtime.launches;
  return cudaSuccess;
}

cudaError_t cudaMalloc(void** first, std::size_t bytes) {
  *first = ::operator new(bytes);
  return cudaSuccess;
}
cudaError_t cudaFree(void* first) {
  ::operator delete(first);
  return cudaSuccess;
}
cudaError_t cudaMemcpy(void* to, const void* from, std::size_t bytes, cudaMemcpyKind /*kind*/) {
  std::memcpy(to, from, bytes);
  return cudaSuccess;
}
cudaError_t cudaMemsetAsync(void* first, int byte, std::size_t bytes, cudaStream_t /*stream*/) {
  std::memset(first, byte, bytes);
  return cudaSuccess;
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* /*stream*/, unsigned /*flags*/) {
  return cudaSuccess;
}
cudaError_t cudaStreamSynchronize(cudaStream_t /*stream*/) { return cudaSuccess; }
cudaError_t cudaStreamDestroy(cudaStream_t /*stream*/) { return cudaSuccess; }

// HIP's header cannot share a file with CUDA's. Its errors and its dim3 are passed as CUDA's are.
extern "C" {
int hipGetDeviceCount(int* count) { return cudaGetDeviceCount(count); }
int hipGetDevice(int* device) { return cudaGetDevice(device); }
int hipFuncGetAttributes(void* /*attributes*/, const void* /*kernel*/) {
  return the_runtime.error_for_code;
}
int hipLaunchKernel(const void* kernel, dim3 grid, dim3 block, void** arguments, std::size_t shared,
                    void* /*stream*/) {
  return cudaLaunchKernel(kernel, grid, block, arguments, shared, nullptr);
}
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
