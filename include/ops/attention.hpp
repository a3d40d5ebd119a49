// softmax(query * key^T * scale + mask) * value, without ever holding all the scores.
#pragma once

#include <type_traits>

#include <ops/array_plan.hpp>
#include <ops/detail/array/matrices.hpp>

namespace opkiln {

/// In `attention`: a run takes a mask after the values.
struct with_mask {};

/// The leading axes, such as batch and heads, broadcast. Strides read heads where they lie.
struct attention_problem {
  array_form query{};   ///< (..., queries, depth).
  array_form key{};     ///< (..., keys, depth).
  array_form value{};   ///< (..., keys, channels).
  array_form mask{};    ///< (..., queries or 1, keys or 1). It is added to the scores.
  array_form output{};  ///< (..., queries, channels). If left out, it has no gaps.
  float scale = 1;
  bool zeroes_nan_rows = false;  ///< Gives 0 for a query whose keys are all masked, and not NaN.
};

namespace detail {

// Without a mask, the query stands in its place.
struct attention_spec : matrices_spec<4> {
  index_t queries = 0;
  index_t keys = 0;
  index_t depth = 0;
  index_t channels = 0;
  float scale = 1;
  bool zeroes_nan_rows = false;
};

OPKILN_BY_FLAGS [[gnu::cold, gnu::noinline]] constexpr bool resolve_attention(
    const attention_problem& given, bool has_mask, attention_spec& spec, status& error) {
  constexpr const char* names[]{"output", "query", "key", "value", "mask"};
  array_form forms[]{given.output, given.query, given.key, given.value,
                     has_mask ? given.mask : given.query};
  if (!has_mask && !is_left_out(given.mask))
    return refuse(error, errc::option_mismatch, "{}: the kernel's type has none", "mask");
  if (!check_matrices(names, forms, spec, error)) return false;
  spec.queries = rows_of(given.query);
  spec.keys = rows_of(given.key);
  spec.depth = columns_of(given.query);
  spec.channels = columns_of(given.value);
  spec.scale = given.scale;
  spec.zeroes_nan_rows = given.zeroes_nan_rows;
  if (has_mask && ((rows_of(given.mask) != 1 && rows_of(given.mask) != spec.queries) ||
                   (columns_of(given.mask) != 1 && columns_of(given.mask) != spec.keys))) {
    return refuse(error, errc::invalid_problem, "mask: it is {}x{}, but the scores are {}x{}",
                  rows_of(given.mask), columns_of(given.mask), spec.queries, spec.keys);
  }
  return check_extent("the depths of query and key", spec.depth, columns_of(given.key), error) &&
         check_extent("the rows of key and value", spec.keys, rows_of(given.value), error) &&
         settle_matrices(forms, {spec.queries, spec.channels}, spec, error);
}

template <class Dtype, bool HasMask>
struct attention_op {
  static constexpr const char* name = "attention";
  static_assert(is_float_dtype<Dtype>, "opkiln: attention takes f32, f16 and bf16");
  using signature = array_signature<Dtype, HasMask ? 4 : 3>;
  using problem = attention_problem;
  using spec = attention_spec;

  OPKILN_BY_FLAGS static constexpr bool resolve(const problem& given, spec& resolved,
                                                status& error) {
    resolved.arrays[4].element_bytes = resolved.arrays[0].element_bytes;
    return resolve_attention(given, HasMask, resolved, error);
  }
};

}  // namespace detail

/// `Mask` is `with_mask`, or is left out.
template <class Dtype, class Backend, class Mask = void>
struct attention
    : detail::array_kernel<detail::attention_op<Dtype, std::is_same_v<Mask, with_mask>>, Backend> {
  static_assert(std::is_void_v<Mask> || std::is_same_v<Mask, with_mask>,
                "opkiln: attention's third argument is ops::with_mask, or is left out");
};

}  // namespace opkiln
