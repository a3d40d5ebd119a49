// What the caller lends to one run.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include <ops/executor.hpp>

namespace opkiln {

/// A `cudaStream_t` or a `hipStream_t`. Null is the default stream.
struct stream_ref {
  void* handle = nullptr;

  OPKILN_BY_FLAGS constexpr stream_ref() = default;
  OPKILN_BY_FLAGS constexpr stream_ref(void* stream) : handle(stream) {}
};

/// Scratch memory, and threads or a stream. Runs that overlap in time need a workspace each.
struct context {
  /// At least the plan's `workspace_bytes(executor.workers())`, in the backend's memory. Any
  /// alignment and content.
  std::span<std::byte> workspace{};
  executor_ref executor{};  ///< For the CPU.
  stream_ref stream{};      ///< For a GPU. It belongs to the calling thread's current device.
  /// A `cublasHandle_t` or a `cublasLtHandle_t`, for `cuda_with<cublas>`. Without one, cuBLAS is
  /// not used. Its settings are neither read nor changed.
  void* cublas = nullptr;
  /// A word of device memory, or null. A GPU's `gather` cannot return the error for an index
  /// outside its table, and stores that code here instead. Nothing clears it.
  std::int32_t* fault = nullptr;
};

}  // namespace opkiln
