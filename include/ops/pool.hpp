// Pooling: the largest value or the mean of a window of each channel.
#pragma once

#include <ops/detail/pool/operator.hpp>

namespace opkiln {

/// Padding is shorter than the window, and takes no part in a maximum.
struct pool_problem {
  shape input{};
  size2 window{};  ///< Has no default.
  size2 stride{};  ///< 1 if left out.
  opkiln::padding padding{};
  bool counts_padding = false;  ///< Whether a mean includes the padding, as zeros.
  quantizer src{};              ///< For quantized tensors.
  quantizer dst{};              ///< The input's, if left out. A maximum can have no other.
};

/// The window is the whole image.
struct global_pool_problem {
  shape input{};
  quantizer src{};
  quantizer dst{};  ///< The input's, if left out. A maximum can have no other.
};

namespace detail {

struct max_pool_op : pool_operator<pool_problem, pooling::maximum> {
  static constexpr const char* name = "max_pool";
};
struct average_pool_op : pool_operator<pool_problem, pooling::mean> {
  static constexpr const char* name = "average_pool";
};
struct global_max_pool_op : pool_operator<global_pool_problem, pooling::maximum> {
  static constexpr const char* name = "global_max_pool";
};
struct global_average_pool_op : pool_operator<global_pool_problem, pooling::mean> {
  static constexpr const char* name = "global_average_pool";
};

}  // namespace detail

/// Its `plan` gives a `unary_plan`. A window with a NaN gives NaN.
template <class Dtype, class Layout, class Backend, class... Options>
struct max_pool : detail::kernel<detail::max_pool_op, Dtype, Layout, Backend, Options...> {};

/// Its `plan` gives a `unary_plan`.
template <class Dtype, class Layout, class Backend, class... Options>
struct average_pool : detail::kernel<detail::average_pool_op, Dtype, Layout, Backend, Options...> {
};

/// One maximum per channel. Its `plan` gives a `unary_plan`.
template <class Dtype, class Layout, class Backend, class... Options>
struct global_max_pool
    : detail::kernel<detail::global_max_pool_op, Dtype, Layout, Backend, Options...> {};

/// One mean per channel. Its `plan` gives a `unary_plan`.
template <class Dtype, class Layout, class Backend, class... Options>
struct global_average_pool
    : detail::kernel<detail::global_average_pool_op, Dtype, Layout, Backend, Options...> {};

template <>
struct detail::operator_of<max_pool> {
  using type = max_pool_op;
};
template <>
struct detail::operator_of<average_pool> {
  using type = average_pool_op;
};
template <>
struct detail::operator_of<global_max_pool> {
  using type = global_max_pool_op;
};
template <>
struct detail::operator_of<global_average_pool> {
  using type = global_average_pool_op;
};

/// The one-call form of `max_pool`. The problem needs no shape.
template <class Backend = cpu, class Src, class Dst, class Layout, class DstLayout, memory Space>
OPKILN_BY_FLAGS status run_max_pool(const view<Src, Layout, Space>& src,
                                    const view<Dst, DstLayout, Space>& dst,
                                    const pool_problem& problem,
                                    detail::threads_or_stream<Backend> on = {}) {
  return detail::run_weightless_once<max_pool<Dst, Layout, Backend>>(problem, on, src, dst);
}

/// The one-call form of `average_pool`. The problem needs no shape.
template <class Backend = cpu, class Src, class Dst, class Layout, class DstLayout, memory Space>
OPKILN_BY_FLAGS status run_average_pool(const view<Src, Layout, Space>& src,
                                        const view<Dst, DstLayout, Space>& dst,
                                        const pool_problem& problem,
                                        detail::threads_or_stream<Backend> on = {}) {
  return detail::run_weightless_once<average_pool<Dst, Layout, Backend>>(problem, on, src, dst);
}

/// The one-call form of `global_max_pool`. The problem needs no shape.
template <class Backend = cpu, class Src, class Dst, class Layout, class DstLayout, memory Space>
OPKILN_BY_FLAGS status run_global_max_pool(const view<Src, Layout, Space>& src,
                                           const view<Dst, DstLayout, Space>& dst,
                                           const global_pool_problem& problem = {},
                                           detail::threads_or_stream<Backend> on = {}) {
  return detail::run_weightless_once<global_max_pool<Dst, Layout, Backend>>(problem, on, src, dst);
}

/// The one-call form of `global_average_pool`. The problem needs no shape.
template <class Backend = cpu, class Src, class Dst, class Layout, class DstLayout, memory Space>
OPKILN_BY_FLAGS status run_global_average_pool(const view<Src, Layout, Space>& src,
                                               const view<Dst, DstLayout, Space>& dst,
                                               const global_pool_problem& problem = {},
                                               detail::threads_or_stream<Backend> on = {}) {
  return detail::run_weightless_once<global_average_pool<Dst, Layout, Backend>>(problem, on, src,
                                                                                dst);
}

}  // namespace opkiln
