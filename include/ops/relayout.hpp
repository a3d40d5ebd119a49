// Copying a tensor into another layout, and on the way converting, scaling or reordering it.
#pragma once

#include <boost/mp11/algorithm.hpp>
#include <type_traits>

#include <ops/channel_values.hpp>
#include <ops/detail/core/kernel.hpp>
#include <ops/detail/core/quantizer.hpp>
#include <ops/detail/core/scratch.hpp>
#include <ops/options.hpp>
#include <ops/unary_plan.hpp>

namespace opkiln {

/// Each element becomes a real number, then `value * scale + offset`, then an element of the
/// output. Each step is one f32 operation. Integers saturate: plain ones round ties to even, and
/// quantized ones away from zero. If nothing is to change, the bits are copied.
struct relayout_problem {
  shape input{};
  /// The input channel of each output channel: `{2, 1, 0}` makes RGB of BGRA. All, if left out.
  channel_values<index_t> channels{};
  channel_values<float> scale{};  ///< One for all, or one per output channel.
  channel_values<float> offset{};
  /// For quantized tensors. A copy needs no scales, only `dst.zero_point` for the padding lanes.
  quantizer src{};
  quantizer dst{};
};

namespace detail {

struct relayout_spec : weightless_spec {
  relayout_problem problem{};  // With a scale of 1 and no zero point for what is not quantized.
  bool copies_bits = false;

  OPKILN_BY_FLAGS [[nodiscard]] constexpr bool is_affine() const {
    return problem.scale.size() + problem.offset.size() > 0;
  }
  OPKILN_BY_FLAGS [[nodiscard]] index_t source_of(index_t channel) const {
    return problem.channels.at_or(channel, channel);
  }
};

OPKILN_BY_FLAGS constexpr bool check_channel_values(const relayout_problem& given, index_t& outputs,
                                                    status& error) {
  const index_t listed = given.channels.size();
  outputs = listed > 0 ? listed : given.input.c;
  const index_t longest = greater(listed, greater(given.scale.size(), given.offset.size()));
  if (longest > channel_values<float>::capacity) {
    return refuse(error, errc::overflow, "{}: it has {} values, but the limit is {}",
                  longest == listed               ? "channels"
                  : longest == given.scale.size() ? "scale"
                                                  : "offset",
                  longest, channel_values<float>::capacity);
  }
  for (index_t c = 0; c < listed; ++c) {
    if (const index_t source = given.channels.at_or(c, 0); source < 0 || source >= given.input.c) {
      return refuse(error, errc::invalid_problem,
                    "channels: entry {} is {}, but the input has {} channels", c, source,
                    given.input.c);
    }
  }
  for (const channel_values<float>* values : {&given.scale, &given.offset}) {
    const char* const name = values == &given.scale ? "scale" : "offset";
    if (values->size() > 1 && values->size() != outputs) {
      return refuse(error, errc::invalid_problem,
                    "{}: it has {} values, but the output has {} channels", name, values->size(),
                    outputs);
    }
    for (index_t c = 0; c < values->size(); ++c) {
      if (!is_finite(values->at_or(c, 0))) {
        return refuse(error, errc::invalid_problem, "{}: value {} is infinite or NaN", name, c);
      }
    }
  }
  return true;
}

OPKILN_BY_FLAGS constexpr bool resolve_conversion(relayout_spec& spec, status& error) {
  const signature& types = spec.key.types;
  relayout_problem& problem = spec.problem;
  if (!types.src.is_quantized()) problem.src = {1};
  if (!types.dst.is_quantized()) problem.dst = {1};
  if (types.src == types.dst && problem.src == quantizer{} && is_left_out(problem.dst.scale)) {
    problem.src = problem.dst;
  }
  spec.copies_bits = types.src == types.dst && problem.src == problem.dst && !spec.is_affine();
  if (spec.copies_bits && is_left_out(problem.dst.scale)) problem.src.scale = problem.dst.scale = 1;
  if (!check_quantizer("src", problem.src, types.src, error)) return false;
  return check_quantizer("dst", problem.dst, types.dst, error);
}

template <class From, class To>
using converted = types<From, none, To>;
template <class Dtype>
using kept = converted<Dtype, Dtype>;
template <class One, class... Others>
using both_ways = mp_list<converted<One, Others>..., converted<Others, One>...>;

struct relayout_op {
  static constexpr const char* name = "relayout";
  using problem = relayout_problem;
  using spec = relayout_spec;
  using signatures =
      mp::mp_append<mp::mp_transform<kept, all_dtypes>, both_ways<u8, f32, f16, bf16, qs8, qa8>,
                    both_ways<f32, f16, bf16, qs8, qa8, qs32>, both_ways<qs8, qa8>>;
  using layouts = mp::mp_product<from_to, all_layouts, all_layouts>;
  template <class Arguments>
  using plan = unary_plan<spec, Arguments>;

  template <bool HasSignature, bool HasLayout>
  static constexpr void explain() {
    static_assert(HasSignature,
                  "opkiln: relayout takes one dtype, or from_to<> either way between u8 and f32, "
                  "f16, bf16, qs8 or qa8; f32 and f16, bf16, qs8, qa8 or qs32; or qs8 and qa8");
    static_assert(HasLayout, "opkiln: relayout takes one layout, or from_to<> of two");
  }

  OPKILN_BY_FLAGS [[gnu::cold, gnu::noinline]] static constexpr bool resolve(const problem& given,
                                                                             const problem& fixed,
                                                                             const kernel_key& key,
                                                                             spec& resolved,
                                                                             status& error) {
    resolved.key = key;
    resolved.problem = given;
    shape& input = resolved.problem.input;
    if (!settle_input(input, fixed.input, error)) return false;
    if (!check_shape("input", input, error)) return false;
    resolved.input = resolved.output = input;
    if (!check_channel_values(resolved.problem, resolved.output.c, error)) return false;
    if (!check_shape("output", resolved.output, error)) return false;
    return resolve_conversion(resolved, error);
  }
};

}  // namespace detail

/// `Types` and `Layouts` are each one, or a `from_to<>` of two. Its `plan` gives a `unary_plan`.
/// The padding lanes of a blocked output get real zeros.
template <class Types, class Layouts, class Backend, class... Options>
struct relayout : detail::kernel<detail::relayout_op, Types, Layouts, Backend, Options...> {};

template <>
struct detail::operator_of<relayout> {
  using type = relayout_op;
};

/// Plans and runs in one call. The problem needs no shape.
template <class Backend = cpu, class Src, class Dst, class Layout, class DstLayout, memory Space>
OPKILN_BY_FLAGS status run_relayout(const view<Src, Layout, Space>& src,
                                    const view<Dst, DstLayout, Space>& dst,
                                    relayout_problem problem = {},
                                    detail::threads_or_stream<Backend> on = {}) {
  using kernel = relayout<from_to<std::remove_const_t<Src>, std::remove_const_t<Dst>>,
                          from_to<Layout, DstLayout>, Backend>;
  if (problem.input == shape{}) problem.input = src.shape();
  const auto plan = kernel::plan(problem);
  return plan ? plan->run(src, dst, detail::context_of(on)) : plan.error();
}

}  // namespace opkiln
