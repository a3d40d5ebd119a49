// Products through cuBLASLt. Unlike cuBLAS it takes the stream and the scratch with each call, so
// it leaves the caller's handle as it was and allocates nothing. This is host code.
#pragma once

#include <cublasLt.h>

#include <cstddef>
#include <cstdint>
#include <limits>
#include <span>

#include <ops/backend/gpu/alignment.hpp>
#include <ops/backend/gpu/library.hpp>

namespace opkiln::detail {

// The descriptors of one product. The first failure stays, and later calls are left out.
class lt_call {
 public:
  lt_call(const library_product& product, cublasComputeType_t compute) : product_(product) {
    call("cublasLtMatmulDescInit", cublasLtMatmulDescInit, &operation_, compute, CUDA_R_32F);
    call("cublasLtMatmulPreferenceInit", cublasLtMatmulPreferenceInit, &preference_);
    describe(CUBLASLT_MATMUL_DESC_TRANSA, operation_on(product.a));
    describe(CUBLASLT_MATMUL_DESC_TRANSB, operation_on(product.b));
    if (product.bias != nullptr) {
      describe(CUBLASLT_MATMUL_DESC_EPILOGUE, std::uint32_t{CUBLASLT_EPILOGUE_BIAS});
      describe(CUBLASLT_MATMUL_DESC_BIAS_POINTER, product.bias);
    }
    lay_out(a_, product.a, product.factor_type, product.rows, product.depth,
            CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES);
    lay_out(b_, product.b, product.factor_type, product.depth, product.columns,
            CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES);
    lay_out(c_, addend(), product.result_type, product.rows, product.columns,
            CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES);
    lay_out(d_, product.result, product.result_type, product.rows, product.columns,
            CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES);
    // The other schemes keep partial sums in the output's type.
    prefer(CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK,
           std::uint32_t{CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE});
  }

  result<bool> run(std::span<std::byte> scratch, const worker_set& workers) {
    constexpr std::uintptr_t scratch_alignment = 256;
    scratch =
        scratch.subspan(-reinterpret_cast<std::uintptr_t>(scratch.data()) % scratch_alignment);
    prefer(CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, std::uint64_t{scratch.size()});
    // A cublasHandle_t holds a cublasLtHandle_t, and may be cast to one.
    auto* const handle = static_cast<cublasLtHandle_t>(workers.cublas);
    cublasLtMatmulHeuristicResult_t best{};
    int found = 0;
    call("cublasLtMatmulAlgoGetHeuristic", cublasLtMatmulAlgoGetHeuristic, handle, &operation_, &a_,
         &b_, &c_, &d_, &preference_, 1, &best, &found);
    if (error_ == CUBLAS_STATUS_SUCCESS && (found == 0 || best.state != CUBLAS_STATUS_SUCCESS))
      return false;
    const float alpha = 1;
    const float beta = product_.addend.data != nullptr ? 1 : 0;
    call("cublasLtMatmul", cublasLtMatmul, handle, &operation_, &alpha, product_.a.data, &a_,
         product_.b.data, &b_, &beta, addend().data, &c_, const_cast<void*>(product_.result.data),
         &d_, &best.algo, scratch.data(), scratch.size(),
         static_cast<cudaStream_t>(workers.stream.handle));
    if (error_ == CUBLAS_STATUS_SUCCESS) return true;
    if (error_ == CUBLAS_STATUS_NOT_SUPPORTED) return false;
    return status{
        errc::device_failure, "{} failed with {}", {failed_, cublasLtGetStatusName(error_)}};
  }

 private:
  template <class Function, class... Arguments>
  void call(const char* name, Function function, Arguments... arguments) {
    if (error_ != CUBLAS_STATUS_SUCCESS) return;
    error_ = function(arguments...);
    failed_ = name;
  }

  static std::int32_t operation_on(const library_matrix& matrix) {
    return matrix.transposed ? CUBLAS_OP_T : CUBLAS_OP_N;
  }
  // With a beta of zero it is not read.
  [[nodiscard]] const library_matrix& addend() const {
    return product_.addend.data != nullptr ? product_.addend : product_.result;
  }

  template <class Value>
  void describe(cublasLtMatmulDescAttributes_t attribute, Value value) {
    call("cublasLtMatmulDescSetAttribute", cublasLtMatmulDescSetAttribute, &operation_, attribute,
         static_cast<const void*>(&value), sizeof value);
  }
  template <class Value>
  void prefer(cublasLtMatmulPreferenceAttributes_t attribute, Value value) {
    call("cublasLtMatmulPreferenceSetAttribute", cublasLtMatmulPreferenceSetAttribute, &preference_,
         attribute, &value, sizeof value);
  }

  // `rows` and `columns` are those after any transposition.
  void lay_out(cublasLtMatrixLayoutOpaque_t& stored, const library_matrix& matrix, dtype type,
               index_t rows, index_t columns, cublasLtMatmulPreferenceAttributes_t alignment) {
    call("cublasLtMatrixLayoutInit", cublasLtMatrixLayoutInit, &stored,
         type == f32{}   ? CUDA_R_32F
         : type == f16{} ? CUDA_R_16F
                         : CUDA_R_16BF,
         matrix.transposed ? columns : rows, matrix.transposed ? rows : columns,
         matrix.column_step);
    const auto set = [&](cublasLtMatrixLayoutAttribute_t attribute, auto value) {
      call("cublasLtMatrixLayoutSetAttribute", cublasLtMatrixLayoutSetAttribute, &stored, attribute,
           &value, sizeof value);
    };
    const index_t batch_step = product_.batch > 1 ? matrix.batch_step : 0;
    set(CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, static_cast<std::int32_t>(product_.batch));
    set(CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, std::int64_t{batch_step});
    // Unless it is told, the heuristic assumes 256 bytes.
    const index_t bytes = type.bits() / 8;
    prefer(alignment,
           static_cast<std::uint32_t>(common_power_of_two(
               {256, phase_of(matrix.data), matrix.column_step * bytes, batch_step * bytes})));
  }

  const library_product& product_;
  cublasLtMatmulDescOpaque_t operation_{};
  cublasLtMatmulPreferenceOpaque_t preference_{};
  cublasLtMatrixLayoutOpaque_t a_{};
  cublasLtMatrixLayoutOpaque_t b_{};
  cublasLtMatrixLayoutOpaque_t c_{};
  cublasLtMatrixLayoutOpaque_t d_{};
  cublasStatus_t error_ = CUBLAS_STATUS_SUCCESS;
  const char* failed_ = "";
};

template <cublasComputeType_t ForFloats>
struct lt_library {
  static result<bool> multiply(const library_product& product, std::span<std::byte> scratch,
                               const worker_set& workers) {
    for (const index_t extent :
         {product.rows, product.columns, product.depth, product.batch, product.a.column_step,
          product.b.column_step, product.result.column_step, product.addend.column_step}) {
      if (extent > std::numeric_limits<std::int32_t>::max()) return false;
    }
    return lt_call(product, product.factor_type == f32{} ? ForFloats : CUBLAS_COMPUTE_32F)
        .run(scratch, workers);
  }
};

template <>
struct matrix_library<cublas> : lt_library<CUBLAS_COMPUTE_32F> {};
template <>
struct matrix_library<cublas_tf32> : lt_library<CUBLAS_COMPUTE_32F_FAST_TF32> {};

}  // namespace opkiln::detail
