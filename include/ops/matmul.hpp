// MegDNN's blocked matrix products. Their matrices have the bytes of a conv1x1's tensors, so they
// run on its kernels.
#pragma once

#include <cstdint>
#include <type_traits>

#include <ops/conv1x1.hpp>

namespace opkiln {

/// With a block of P, B is (K/P, N, P) and C is (M/P, N, P). A is (M/P, K/P, P, P).
enum class matrix_format : std::uint8_t {
  mk4 = 0,      ///< Blocks of A are [k, m].
  mk4_dot = 1,  ///< Blocks of A are [m, k].
  mk8 = 2,      ///< Blocks of A are [k, m].
};

/// C = A B, where A is m by k and B is k by n. A is the filter, B the input and C the output.
struct matmul_problem {
  matrix_format format = matrix_format::mk4;
  index_t m = 0;
  index_t k = 0;
  index_t n = 0;

  /// Of B and C.
  OPKILN_BY_FLAGS [[nodiscard]] constexpr opkiln::layout layout() const {
    return format == matrix_format::mk8 ? opkiln::layout(nchw88{}) : nchw44{};
  }
  OPKILN_BY_FLAGS [[nodiscard]] constexpr conv1x1_problem as_conv1x1() const {
    return {.input = {1, k, 1, n}, .outputs = m};
  }
  OPKILN_BY_FLAGS [[nodiscard]] constexpr filter_shape a_shape() const { return {m, k}; }
  OPKILN_BY_FLAGS [[nodiscard]] constexpr filter_format a_format() const {
    if (format == matrix_format::mk8) return filter_format::oihw8i8o;
    return format == matrix_format::mk4 ? filter_format::oihw4i4o : filter_format::oihw4o4i;
  }
};

/// Multiplies in one call, with scratch that it allocates: `run_matmul<matrix_format::mk4,
/// f32>(...)`. `Src` is the dtype of A and B, and `Dst` that of C. To pack A once, plan a
/// `conv1x1`.
template <matrix_format Format, class Src, class Dst = Src, class Backend = cpu>
OPKILN_BY_FLAGS status run_matmul(index_t m, index_t k, index_t n, const storage_t<Src>* a,
                                  const storage_t<Src>* b, storage_t<Dst>* c,
                                  const quantization& codes = {},
                                  detail::threads_or_stream<Backend> on = {}) {
  using order = std::conditional_t<Format == matrix_format::mk8, nchw88, nchw44>;
  constexpr memory space = Backend::info.space;
  const matmul_problem product{Format, m, k, n};
  conv1x1_problem problem = product.as_conv1x1();
  problem.quantization = codes;
  return run_conv1x1<Backend>(
      view<const Src, order, space>(b, problem.input),
      filter_view<const Src, space>(a, product.a_shape(), product.a_format()), {},
      view<Dst, order, space>(c, {1, m, 1, n}), problem, on);
}

}  // namespace opkiln
