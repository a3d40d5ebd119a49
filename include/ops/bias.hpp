// The gradient of a per-channel bias: the sum of the output's gradient over images and pixels.
#pragma once

#include <cstddef>
#include <type_traits>

#include <ops/detail/conv/operator.hpp>

namespace opkiln {

/// What `bias_backward` plans.
struct bias_problem {
  shape input{};  ///< That of the gradient which is summed.
};

namespace detail {

struct bias_call;

struct bias_spec {
  kernel_key key{};
  shape input{};
  // The backend fills in the rest.
  const char* isa = "none";
  workspace_needs workspace{};
  const device_runtime* device = nullptr;
  status (*run)(const bias_call&) = nullptr;
};

// On a batch that is not empty.
struct bias_call {
  tensor gradient{};
  void* bias = nullptr;
  worker_set workers{};
};

OPKILN_BY_FLAGS [[gnu::noinline]] inline status run_bias_gradient(const bias_spec& spec,
                                                                  const any_const_view& gradient,
                                                                  const any_bias& bias,
                                                                  const context& resources) {
  const auto& [types, order, where] = spec.key;
  bias_call call{};
  byte_range written{};
  if (status error; !check_planned(spec.run != nullptr, error) ||
                    !check_tensor({"dst_gradient", types.src, order.src, where.space(), spec.input},
                                  gradient, call.gradient, error) ||
                    !check_kind("bias", bias.dtype, types.dst, {}, {}, error) ||
                    !check_bias({bias.data, bias.dtype, bias.size}, spec.input.c, written, error) ||
                    !check_context(resources, spec.workspace, call.workers, error) ||
                    !check_disjoint(2,
                                    {{"bias", written},
                                     {"workspace", call.workers.workspace},
                                     {"dst_gradient", call.gradient}},
                                    error)) {
    return error;
  }
  call.bias = bias.data;
  if (spec.input.n > 0) return spec.run(call);
  return fill_bytes(spec.device, bias.data, 0, written.bytes, resources.stream);
}

}  // namespace detail

/// Runs a bias gradient.
template <class Arguments>
class bias_gradient_plan {
 public:
  OPKILN_BY_FLAGS bias_gradient_plan() = default;
  OPKILN_BY_FLAGS constexpr explicit bias_gradient_plan(const detail::bias_spec& spec)
      : spec_(spec) {}

  [[nodiscard]] const shape& input_shape() const { return spec_.input; }
  /// The kernel, with its signature in full.
  [[nodiscard]] const kernel_key& key() const { return spec_.key; }
  /// The name of a tag in `ops::isa`, or "none" on a backend other than the CPU.
  [[nodiscard]] const char* instruction_set() const { return spec_.isa; }
  /// Only a GPU needs any.
  OPKILN_BY_FLAGS [[nodiscard]] constexpr std::size_t workspace_bytes(int workers = 1) const {
    return spec_.workspace.bytes(workers);
  }

  /// Overwrites `bias`, which has one value per channel. An error leaves it untouched.
  OPKILN_BY_FLAGS status run(const typename Arguments::src& dst_gradient,
                             const typename detail::conv_parameters<Arguments>::bias_gradient& bias,
                             const context& resources = {}) const {
    return detail::run_bias_gradient(spec_, dst_gradient, bias, resources);
  }

 private:
  OPKILN_BY_FLAGS friend const detail::device_runtime* device_of(const bias_gradient_plan& plan) {
    return plan.spec_.device;
  }

  detail::bias_spec spec_{};
};

namespace detail {

struct bias_backward_op {
  static constexpr const char* name = "bias_backward";
  using problem = bias_problem;
  using spec = bias_spec;
  using signatures = mp_list<types<f32, none, f32>, types<f16, none, f16>, types<bf16, none, bf16>,
                             types<f16, none, f32>, types<bf16, none, f32>>;
  using layouts = conv_layouts;
  template <class Arguments>
  using plan = bias_gradient_plan<Arguments>;

  template <bool HasSignature, bool HasLayout>
  static constexpr void explain() {
    static_assert(
        HasSignature,
        "opkiln: this operator takes the dtypes f32, f16 and bf16, or from_to<f16 or bf16, f32>");
    explain_conv_layouts(std::bool_constant<HasLayout>{});
  }

  OPKILN_BY_FLAGS static constexpr bool resolve(const problem& given, const problem& fixed,
                                                const kernel_key& key, spec& resolved,
                                                status& error) {
    resolved.key = key;
    resolved.input = given.input;
    if (!settle_input(resolved.input, fixed.input, error)) return false;
    return check_shape("input", resolved.input, error);
  }
};

}  // namespace detail

/// Serves depthwise, conv1x1 and local alike. Its `plan` gives a `bias_gradient_plan`.
template <class Types, class Layout, class Backend, class... Options>
struct bias_backward
    : detail::kernel<detail::bias_backward_op, Types, Layout, Backend, Options...> {};

template <>
struct detail::operator_of<bias_backward> {
  using type = bias_backward_op;
};

/// Plans and runs in one call. `bias_gradient` is a range of the view's dtype.
template <class Backend = cpu, class Src, class Layout, memory Space>
OPKILN_BY_FLAGS status run_bias_backward(
    const view<Src, Layout, Space>& dst_gradient,
    const detail::bias_argument<std::remove_const_t<Src>, Backend::info.space>& bias_gradient,
    detail::threads_or_stream<Backend> on = {}) {
  return detail::run_gradient_once<bias_backward<std::remove_const_t<Src>, Layout, Backend>>(
      {dst_gradient.shape()}, on, dst_gradient, bias_gradient);
}

}  // namespace opkiln
