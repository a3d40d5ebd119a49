// The parameter types that a convolution's plan has besides its two views.
#pragma once

#include <cstddef>
#include <span>
#include <type_traits>

#include <ops/detail/core/arguments.hpp>
#include <ops/weights.hpp>

namespace opkiln::detail {

template <class Range>
inline constexpr bool is_span = false;
template <class Element, std::size_t Extent>
inline constexpr bool is_span<std::span<Element, Extent>> = true;

// Any contiguous range of the dtype's elements. Containers are host memory.
template <class Dtype, memory Space>
struct bias_argument : basic_any_bias<void_like<Dtype>> {
  using erased = basic_any_bias<void_like<Dtype>>;
  using values = std::span<storage_t<Dtype>>;

  OPKILN_BY_FLAGS constexpr bias_argument() = default;
  OPKILN_BY_FLAGS constexpr bias_argument(storage_t<Dtype>* first, std::size_t count)
      : erased(first, Dtype{}, count) {}
  template <class Range>
    requires std::is_constructible_v<values, Range&>
  OPKILN_BY_FLAGS constexpr bias_argument(
      Range&& range)  // NOLINT(*-forwarding-reference-overload, *-std-forward)
      : erased(values(range).data(), Dtype{}, values(range).size()) {
    static_assert(Space == memory::host || is_span<std::remove_cvref_t<Range>>,
                  "opkiln: a GPU kernel's bias is in device memory; give {pointer, count} or a "
                  "std::span");
  }
};

template <class Arguments>
struct conv_parameters {
  using filter = any_const_filter;
  using bias = any_const_bias;
  using full_bias = any_const_view;
  using residual = any_const_view;
  using dst_gradient = any_const_view;
  using filter_gradient = any_filter;
  using bias_gradient = any_bias;
};

template <class Config>
struct conv_parameters<typed_arguments<Config>> {
  static constexpr memory space = typed_arguments<Config>::space;
  template <class Dtype>
  using input = view_argument<const Dtype, typename Config::dst_layout, space>;

  using filter = filter_argument<const typename Config::weights, space>;
  using bias = bias_argument<const bias_dtype<typename Config::dst>, space>;
  using full_bias = input<bias_dtype<typename Config::dst>>;
  using residual = input<typename Config::dst>;
  using dst_gradient = input<typename Config::weights>;
  using filter_gradient = filter_argument<typename Config::dst, space>;
  using bias_gradient = bias_argument<typename Config::dst, space>;
};

}  // namespace opkiln::detail
