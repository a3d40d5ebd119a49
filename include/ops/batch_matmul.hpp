// Products of matrices that are both plain arrays. For a constant factor, `fully_connected` and
// `conv1x1` pack it once.
#pragma once

#include <type_traits>

#include <ops/array_plan.hpp>
#include <ops/detail/array/matrices.hpp>

namespace opkiln {

/// As NumPy's matmul of arrays with at least two axes. Strides transpose a factor at no cost.
struct batch_matmul_problem {
  array_form left{};    ///< (..., rows, depth).
  array_form right{};   ///< (..., depth, columns).
  array_form output{};  ///< If left out, it has no gaps.
};

namespace detail {

struct matmul_spec : matrices_spec<2> {
  index_t rows = 0;
  index_t depth = 0;
  index_t columns = 0;
};

OPKILN_BY_FLAGS [[gnu::cold, gnu::noinline]] constexpr bool resolve_matmul(
    const batch_matmul_problem& given, matmul_spec& spec, status& error) {
  constexpr const char* names[]{"output", "left", "right"};
  array_form forms[]{given.output, given.left, given.right};
  if (!check_matrices(names, forms, spec, error)) return false;
  spec.rows = rows_of(given.left);
  spec.depth = columns_of(given.left);
  spec.columns = columns_of(given.right);
  return check_extent("the columns of left and the rows of right", spec.depth, rows_of(given.right),
                      error) &&
         settle_matrices(forms, {spec.rows, spec.columns}, spec, error);
}

template <class Dtype>
struct batch_matmul_op {
  static constexpr const char* name = "batch_matmul";
  static_assert(mp::mp_contains<mp_list<f32, f16, bf16, i8, u8, i16>, Dtype>::value,
                "opkiln: batch_matmul takes f32, f16, bf16, i8, u8 and i16");
  using output = std::conditional_t<is_float_dtype<Dtype>, Dtype, i32>;
  using signature = output(Dtype, Dtype);
  using problem = batch_matmul_problem;
  using spec = matmul_spec;

  OPKILN_BY_FLAGS static constexpr bool resolve(const problem& given, spec& resolved,
                                                status& error) {
    return resolve_matmul(given, resolved, error);
  }
};

}  // namespace detail

/// `Dtype` is that of both factors. Integers give `i32`, which wraps.
template <class Dtype, class Backend>
struct batch_matmul : detail::array_kernel<detail::batch_matmul_op<Dtype>, Backend> {};

}  // namespace opkiln
