// Softmax over the channels of each pixel.
#pragma once

#include <ops/detail/weightless/operator.hpp>

namespace opkiln {

/// For another axis of a dense array, give `{what lies before it, its length, 1, what lies after}`
/// in NCHW.
struct softmax_problem {
  shape input{};
};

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
template <class Backend = cpu, class Src, class Dst, class Layout, class DstLayout>
OPKILN_BY_FLAGS status run_softmax(const view<Src, Layout>& src, const view<Dst, DstLayout>& dst,
                                   const softmax_problem& problem = {}, executor_ref on = {}) {
  return detail::run_weightless_once<softmax<Dst, Layout, Backend>>(problem, on, src, dst);
}

}  // namespace opkiln
