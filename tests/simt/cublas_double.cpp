#include "simt/cublas_double.hpp"

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <initializer_list>
#include <new>
#include <span>
#include <vector>

#include "simt/stream.hpp"
#include "support/test_tensor.hpp"

namespace {

namespace ops = opkiln;
using ops::index_t;
using testing::require;

// These live in the opaque descriptors, and start with the defaults that the header gives.
struct layout {
  cudaDataType type;
  index_t rows;
  index_t columns;
  std::int64_t leading;
  std::int32_t batch = 1;
  std::int64_t batch_step = 0;

  [[nodiscard]] ops::dtype dtype() const {
    if (type == CUDA_R_32F) return ops::f32{};
    return type == CUDA_R_16F ? ops::dtype(ops::f16{}) : ops::bf16{};
  }
  // Column-major, the default order.
  [[nodiscard]] index_t at(index_t entry, index_t row, index_t column) const {
    return (entry * batch_step) + (column * leading) + row;
  }
};

struct operation {
  cublasComputeType_t compute;
  cudaDataType scale;
  std::int32_t on_a = CUBLAS_OP_N;
  std::int32_t on_b = CUBLAS_OP_N;
  std::uint32_t epilogue = CUBLASLT_EPILOGUE_DEFAULT;
  const void* bias = nullptr;
};

// It is also the algorithm, which may rely on all that the preference allowed.
struct preference {
  std::uint64_t workspace = 0;
  std::uint32_t reductions = CUBLASLT_REDUCTION_SCHEME_MASK;
  std::uint32_t alignments[4]{256, 256, 256, 256};
};

template <class Own, class Opaque>
Own& inside(Opaque* descriptor) {
  static_assert(sizeof(Own) <= sizeof(Opaque));
  return *std::launder(reinterpret_cast<Own*>(descriptor));
}

template <class Value>
cublasStatus_t set(Value& field, const void* buffer, std::size_t bytes) {
  require(bytes == sizeof field,
          "cuBLAS: an attribute has the wrong size");  // NOLINT(*-sizeof-expression)
  std::memcpy(static_cast<void*>(&field), buffer, bytes);
  return CUBLAS_STATUS_SUCCESS;
}

bool is_aligned(const void* address, index_t bytes) {
  return reinterpret_cast<std::uintptr_t>(address) % bytes == 0;
}

struct product {
  operation op;
  layout a;
  layout b;
  layout c;
  layout d;

  product(cublasLtMatmulDesc_t described, cublasLtMatrixLayout_t of_a, cublasLtMatrixLayout_t of_b,
          cublasLtMatrixLayout_t of_c, cublasLtMatrixLayout_t of_d)
      : op(inside<operation>(described)),
        a(inside<layout>(of_a)),
        b(inside<layout>(of_b)),
        c(inside<layout>(of_c)),
        d(inside<layout>(of_d)) {
    for (const layout& each : {a, b, c, d}) {
      require(each.rows > 0 && each.columns > 0, "cuBLAS: a matrix is empty");
      require(each.leading >= each.rows, "cuBLAS: a leading dimension is below the rows");
      require(each.batch == d.batch, "cuBLAS: the batch counts differ");
    }
    require(d.rows == (op.on_a == CUBLAS_OP_N ? a.rows : a.columns) &&
                d.columns == (op.on_b == CUBLAS_OP_N ? b.columns : b.rows) &&
                depth() == (op.on_b == CUBLAS_OP_N ? b.rows : b.columns),
            "cuBLAS: the shapes do not multiply");
    require(c.rows == d.rows && c.columns == d.columns && c.type == d.type,
            "cuBLAS: C is not like D");
    require(a.type == b.type && (d.type == a.type || d.type == CUDA_R_32F) &&
                op.scale == CUDA_R_32F &&
                (op.compute == CUBLAS_COMPUTE_32F ||
                 (op.compute == CUBLAS_COMPUTE_32F_FAST_TF32 && a.type == CUDA_R_32F)),
            "cuBLAS: these types are not in its table");
    require(
        op.epilogue == (op.bias != nullptr ? CUBLASLT_EPILOGUE_BIAS : CUBLASLT_EPILOGUE_DEFAULT),
        "cuBLAS: the epilogue and the bias disagree");
  }

  [[nodiscard]] index_t depth() const { return op.on_a == CUBLAS_OP_N ? a.columns : a.rows; }

  void multiply(float alpha, const void* left, const void* right, float beta, const void* addend,
                void* out) const {
    using testing::read_element;
    testing::for_each_index({1, d.batch, d.columns, d.rows}, [&](const ops::shape& at) {
      const auto [unused, entry, column, row] = at;
      double sum = 0;
      for (index_t k = 0; k < depth(); ++k) {
        sum +=
            read_element(left, a.dtype(),
                         op.on_a == CUBLAS_OP_N ? a.at(entry, row, k) : a.at(entry, k, row)) *
            read_element(right, b.dtype(),
                         op.on_b == CUBLAS_OP_N ? b.at(entry, k, column) : b.at(entry, column, k));
      }
      sum *= alpha;
      if (beta != 0) sum += beta * read_element(addend, c.dtype(), c.at(entry, row, column));
      if (op.bias != nullptr) sum += read_element(op.bias, d.dtype(), row);
      testing::write_element(out, d.dtype(), d.at(entry, row, column), sum);
    });
  }
};

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
const char* cublasLtGetStatusName(cublasStatus_t status) {
  return status == CUBLAS_STATUS_EXECUTION_FAILED ? "CUBLAS_STATUS_EXECUTION_FAILED"
                                                  : "another status";
}

cublasStatus_t cublasLtMatrixLayoutInit_internal(cublasLtMatrixLayout_t descriptor,
                                                 std::size_t /*size*/, cudaDataType type,
                                                 std::uint64_t rows, std::uint64_t columns,
                                                 std::int64_t leading) {
  new (descriptor) layout{type, static_cast<index_t>(rows), static_cast<index_t>(columns), leading};
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulDescInit_internal(cublasLtMatmulDesc_t descriptor,
                                               std::size_t /*size*/, cublasComputeType_t compute,
                                               cudaDataType_t scale) {
  new (descriptor) operation{compute, scale};
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulPreferenceInit_internal(cublasLtMatmulPreference_t descriptor,
                                                     std::size_t /*size*/) {
  new (descriptor) preference;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatrixLayoutSetAttribute(cublasLtMatrixLayout_t descriptor,
                                                cublasLtMatrixLayoutAttribute_t name,
                                                const void* buffer, std::size_t bytes) {
  auto& own = inside<layout>(descriptor);
  if (name == CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT) return set(own.batch, buffer, bytes);
  if (name == CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET)
    return set(own.batch_step, buffer, bytes);
  testing::fail("the double lacks this attribute of a layout");
}

cublasStatus_t cublasLtMatmulDescSetAttribute(cublasLtMatmulDesc_t descriptor,
                                              cublasLtMatmulDescAttributes_t name,
                                              const void* buffer, std::size_t bytes) {
  auto& own = inside<operation>(descriptor);
  if (name == CUBLASLT_MATMUL_DESC_TRANSA) return set(own.on_a, buffer, bytes);
  if (name == CUBLASLT_MATMUL_DESC_TRANSB) return set(own.on_b, buffer, bytes);
  if (name == CUBLASLT_MATMUL_DESC_EPILOGUE) return set(own.epilogue, buffer, bytes);
  if (name == CUBLASLT_MATMUL_DESC_BIAS_POINTER) return set(own.bias, buffer, bytes);
  testing::fail("the double lacks this attribute of an operation");
}

cublasStatus_t cublasLtMatmulPreferenceSetAttribute(cublasLtMatmulPreference_t descriptor,
                                                    cublasLtMatmulPreferenceAttributes_t name,
                                                    const void* buffer, std::size_t bytes) {
  auto& own = inside<preference>(descriptor);
  if (name == CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES) return set(own.workspace, buffer, bytes);
  if (name == CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK) return set(own.reductions, buffer, bytes);
  const int matrix = name - CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES;
  if (matrix >= 0 && matrix < 4) return set(own.alignments[matrix], buffer, bytes);
  testing::fail("the double lacks this attribute of a preference");
}

cublasStatus_t cublasLtMatmulAlgoGetHeuristic(cublasLtHandle_t handle,
                                              cublasLtMatmulDesc_t described,
                                              cublasLtMatrixLayout_t a, cublasLtMatrixLayout_t b,
                                              cublasLtMatrixLayout_t c, cublasLtMatrixLayout_t d,
                                              cublasLtMatmulPreference_t preferred, int wanted,
                                              cublasLtMatmulHeuristicResult_t results[],
                                              int* found) {
  require(handle != nullptr && wanted > 0, "cuBLAS: it needs a handle, and room for a result");
  static_cast<void>(product(described, a, b, c, d));
  *found = simt::the_cublas.finds_algorithms ? 1 : 0;
  results[0].state = CUBLAS_STATUS_SUCCESS;
  results[0].workspaceSize = inside<preference>(preferred).workspace;
  new (&results[0].algo) preference(inside<preference>(preferred));
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmul(cublasLtHandle_t handle, cublasLtMatmulDesc_t described,
                              const void* alpha, const void* a, cublasLtMatrixLayout_t of_a,
                              const void* b, cublasLtMatrixLayout_t of_b, const void* beta,
                              const void* c, cublasLtMatrixLayout_t of_c, void* d,
                              cublasLtMatrixLayout_t of_d, const cublasLtMatmulAlgo_t* algorithm,
                              void* workspace, std::size_t workspace_bytes, cudaStream_t stream) {
  simt::cublas_double& seen = simt::the_cublas;
  if (seen.matmul_status != CUBLAS_STATUS_SUCCESS) return seen.matmul_status;
  const product wanted(described, of_a, of_b, of_c, of_d);
  const auto& relies_on = inside<const preference>(algorithm);
  require(handle != nullptr, "cuBLAS: it needs a handle");
  require(is_aligned(workspace, 256) && workspace_bytes >= relies_on.workspace,
          "cuBLAS: the workspace is misaligned, or less than the heuristic was told");
  require((relies_on.reductions & ~CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE) == 0,
          "cuBLAS: it may round partial sums to the output's type");
  require(is_aligned(wanted.op.bias, 16), "cuBLAS: the bias is misaligned");
  const std::uint32_t* alignment = relies_on.alignments;
  using matrix = std::pair<const void*, layout>;
  for (const auto& [data, stored] :
       {matrix{a, wanted.a}, matrix{b, wanted.b}, matrix{c, wanted.c}, matrix{d, wanted.d}}) {
    const index_t steps =
        (stored.leading | (stored.batch > 1 ? stored.batch_step : 0)) * stored.dtype().bits() / 8;
    require(is_aligned(data, *alignment) && steps % *alignment == 0,
            "cuBLAS: a matrix is less aligned than the heuristic was told");
    ++alignment;
  }
  const float times = *static_cast<const float*>(alpha);
  const float plus = *static_cast<const float*>(beta);
  ++seen.products;
  seen.products_with_bias += wanted.op.bias != nullptr ? 1 : 0;
  seen.products_with_addend += plus != 0 ? 1 : 0;
  seen.last_compute = wanted.op.compute;
  simt::stream::of(stream).queue([=] {
    std::memset(workspace, 0xFF, workspace_bytes);
    wanted.multiply(times, a, b, plus, c, d);
  });
  return CUBLAS_STATUS_SUCCESS;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
