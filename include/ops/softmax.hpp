// Softmax over the channels of each pixel.
#pragma once

#include <ops/detail/weightless/operator.hpp>
#include <ops/dims.hpp>

namespace opkiln {

/// For an axis of any array, see `softmax_along`.
struct softmax_problem {
  shape input{};
};

/// The problem, in NCHW, for one axis of an array without gaps. A negative axis counts from the
/// end. If there is no such axis, or an extent is negative, `plan` refuses the problem.
OPKILN_BY_FLAGS constexpr softmax_problem softmax_along(const dims& extents, index_t axis) {
  const int rank = extents.size();
  bool is_valid = rank <= dims::most_axes && axis >= -rank && axis < rank;
  detail::checked all = 1;
  for (const index_t each : extents) {
    is_valid = is_valid && each >= 0;
    all = all * detail::greater(each, 1);
  }
  if (!is_valid || all.overflowed()) return {{-1, -1, -1, -1}};
  const auto own = static_cast<int>(axis < 0 ? axis + rank : axis);
  return {{extents.elements(0, own), extents[own], 1, extents.elements(own + 1)}};
}

namespace detail {

struct softmax_op : weightless_operator<softmax_problem, weightless_spec> {
  static constexpr const char* name = "softmax";
  using signatures = mp::mp_transform<unary_signature, mp_list<f32, f16, bf16>>;
  using layouts = mp_list<same_layout<nchw>, same_layout<nhwc>>;

  template <bool HasSignature, bool HasLayout>
  static constexpr void explain() {
    static_assert(HasSignature, "opkiln: softmax takes the dtypes f32, f16 and bf16");
    static_assert(HasLayout, "opkiln: softmax takes the layouts nchw and nhwc");
  }

  OPKILN_BY_FLAGS static constexpr bool resolve(const problem& given, const problem& fixed,
                                                const kernel_key& key, spec& resolved,
                                                status& error) {
    resolved.works_in_place = true;
    return resolve_input(given.input, fixed.input, key, resolved, error);
  }
};

}  // namespace detail

/// Its `plan` gives a `unary_plan`. `dst` may be the very same tensor as `src`.
template <class Dtype, class Layout, class Backend, class... Options>
struct softmax : detail::kernel<detail::softmax_op, Dtype, Layout, Backend, Options...> {};

template <>
struct detail::operator_of<softmax> {
  using type = softmax_op;
};

/// The one-call form of `softmax`. The problem needs no shape.
template <class Backend = cpu, class Src, class Dst, class Layout, class DstLayout, memory Space>
OPKILN_BY_FLAGS status run_softmax(const view<Src, Layout, Space>& src,
                                   const view<Dst, DstLayout, Space>& dst,
                                   const softmax_problem& problem = {},
                                   detail::threads_or_stream<Backend> on = {}) {
  return detail::run_weightless_once<softmax<Dst, Layout, Backend>>(problem, on, src, dst);
}

}  // namespace opkiln
