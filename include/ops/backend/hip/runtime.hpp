// The host half of gpu/vocabulary.hpp in HIP.
#pragma once

#include <hip/hip_runtime.h>

#include <cstddef>

#include <ops/backend/gpu/vocabulary.hpp>

namespace opkiln::detail::on_hip {

template <class Backend>
inline constexpr bool serves = backend(Backend{}) == backend(hip{});

inline hipStream_t native(stream_ref stream) { return static_cast<hipStream_t>(stream.handle); }

inline status outcome_of(const char* call, hipError_t error) {
  if (error == hipSuccess) return {};
  // It is reported here, so the caller's next hipGetLastError should not find it again.
  static_cast<void>(hipGetLastError());
  return {error == hipErrorOutOfMemory ? errc::out_of_memory : errc::device_failure,
          "{} failed with {}",
          {call, hipGetErrorName(error)}};
}

inline status find_device() {
  int count = 0;
  const hipError_t error = hipGetDeviceCount(&count);
  if (error == hipSuccess && count > 0) return {};
  return {errc::no_device,
          "no device: HIP finds no GPU that it can use ({})",
          {hipGetErrorName(error)}};
}

inline status current_device(int& device) {
  return outcome_of("hipGetDevice", hipGetDevice(&device));
}

inline status find_code(void (*kernel)()) {
  hipFuncAttributes attributes{};
  const hipError_t error = hipFuncGetAttributes(&attributes, reinterpret_cast<const void*>(kernel));
  const status outcome = outcome_of("hipFuncGetAttributes", error);
  // Releases of ROCm differ in which of these they give.
  if (error != hipErrorNoBinaryForGpu && error != hipErrorInvalidDeviceFunction &&
      error != hipErrorSharedObjectInitFailed && error != hipErrorInvalidImage &&
      error != hipErrorInvalidKernelFile) {
    return outcome;
  }
  int device = 0;
  if (auto asked = current_device(device); !asked) return asked;
  return {errc::no_device,
          "no device: the kernel has no code for GPU {} ({}); compile it for the gfx name that "
          "rocminfo prints",
          {device, hipGetErrorName(error)}};
}

template <class... Arguments>
status start_kernel(void (*kernel)(Arguments...), const launch_shape& shape,
                    Arguments... arguments) {
  void* addresses[] = {&arguments...};
  return outcome_of(
      "hipLaunchKernel",
      hipLaunchKernel(reinterpret_cast<const void*>(kernel), dim3(shape.blocks),
                      dim3(shape.threads), addresses, shape.shared_bytes, native(shape.stream)));
}

inline status fill(void* first, int byte, std::size_t bytes, stream_ref stream) {
  return outcome_of("hipMemsetAsync", hipMemsetAsync(first, byte, bytes, native(stream)));
}
inline status copy(void* to, const void* from, std::size_t bytes, stream_ref stream) {
  return outcome_of("hipMemcpyAsync",
                    hipMemcpyAsync(to, from, bytes, hipMemcpyDeviceToDevice, native(stream)));
}
inline status allocate(void*& first, std::size_t bytes, stream_ref stream) {
  return outcome_of("hipMallocAsync", hipMallocAsync(&first, bytes, native(stream)));
}
inline status release(void* first, stream_ref stream) {
  return outcome_of("hipFreeAsync", hipFreeAsync(first, native(stream)));
}

inline status allocate_now(void*& first, std::size_t bytes) {
  return outcome_of("hipMalloc", hipMalloc(&first, bytes));
}
inline status release_now(void* first) { return outcome_of("hipFree", hipFree(first)); }
inline status upload(void* to, const void* from, std::size_t bytes, stream_ref stream) {
  return outcome_of("hipMemcpyAsync",
                    hipMemcpyAsync(to, from, bytes, hipMemcpyHostToDevice, native(stream)));
}
inline status download(void* to, const void* from, std::size_t bytes, stream_ref stream) {
  return outcome_of("hipMemcpyAsync",
                    hipMemcpyAsync(to, from, bytes, hipMemcpyDeviceToHost, native(stream)));
}
inline status wait(stream_ref stream) {
  return outcome_of("hipStreamSynchronize", hipStreamSynchronize(native(stream)));
}

// Not constexpr: HIP would put a copy of it on the device.
inline const device_runtime runtime{&fill, &copy, &allocate, &release, &current_device};

}  // namespace opkiln::detail::on_hip
