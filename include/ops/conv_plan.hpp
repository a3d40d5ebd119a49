// The plans of depthwise, conv1x1 and local, and of their gradients. A plan is a small value that
// never changes, so one can serve many threads at once. An error leaves every output untouched.
#pragma once

#include <cstddef>
#include <span>
#include <type_traits>

#include <ops/context.hpp>
#include <ops/detail/conv/arguments.hpp>
#include <ops/detail/conv/run.hpp>
#include <ops/detail/conv/weights.hpp>
#include <ops/weights.hpp>

namespace opkiln {

namespace detail {

// What a convolution's plan knows, whichever way it runs.
class conv_plan_base {
 public:
  OPKILN_BY_FLAGS conv_plan_base() = default;
  OPKILN_BY_FLAGS constexpr explicit conv_plan_base(const conv_spec& spec) : spec_(spec) {}

  /// The shapes of the forward operator, also in the plan of a gradient.
  [[nodiscard]] constexpr const shape& input_shape() const { return spec_.geometry.input; }
  [[nodiscard]] constexpr const shape& output_shape() const { return spec_.geometry.output; }
  [[nodiscard]] constexpr const opkiln::filter_shape& filter_shape() const { return spec_.filter; }

  /// The kernel, with its signature in full.
  [[nodiscard]] constexpr const kernel_key& key() const { return spec_.key; }
  /// The name of a tag in `ops::isa`, or "none" on a backend other than the CPU.
  [[nodiscard]] constexpr const char* instruction_set() const { return spec_.isa; }

  /// The workspace that `run` needs on an executor with this many workers.
  OPKILN_BY_FLAGS [[nodiscard]] constexpr std::size_t workspace_bytes(int workers = 1) const {
    return spec_.workspace.bytes(workers);
  }

 protected:
  [[nodiscard]] constexpr const conv_spec& spec() const { return spec_; }

 private:
  friend const device_runtime* device_of(const conv_plan_base& plan) { return plan.spec_.device; }

  conv_spec spec_{};
};

}  // namespace detail

/// Runs a forward operator or a data gradient. For a data gradient, `src` is the gradient of the
/// forward output and `dst` that of the forward input, and there is no bias and no addend.
template <class Arguments>
class conv_plan : public detail::conv_plan_base {
  using parameters = detail::conv_parameters<Arguments>;
  using src_view = typename Arguments::src;
  using dst_view = typename Arguments::dst;
  using plain_filter = typename parameters::filter;
  using channel_bias = typename parameters::bias;

 public:
  /// Tensors of the output's shape that are added before the activation. Either may be left out.
  struct addends {
    typename parameters::full_bias full_bias{};  ///< Of the bias's dtype.
    typename parameters::residual residual{};    ///< Of the output's dtype.
  };

  OPKILN_BY_FLAGS conv_plan() = default;
  OPKILN_BY_FLAGS constexpr explicit conv_plan(const detail::conv_spec& spec)
      : conv_plan_base(spec), header_(detail::header_of(spec)) {}

  /// The storage that `pack` needs, at any alignment.
  OPKILN_BY_FLAGS [[nodiscard]] constexpr std::size_t packed_bytes() const {
    return static_cast<std::size_t>(detail::packed_size(spec()) + detail::cache_line - 1);
  }

  /// Copies a filter and a per-channel bias into `storage`, in the form that the kernel reads.
  /// On a GPU all three are in its memory, and the copy is queued on `stream`.
  OPKILN_BY_FLAGS result<packed_weights> pack(const plain_filter& filter, const channel_bias& bias,
                                              std::span<std::byte> storage,
                                              stream_ref stream = {}) const {
    if constexpr (is_erased) {
      if (status error; !detail::check_kinds(spec(), filter, bias, error)) return error;
    }
    return detail::cold_call(&detail::pack_weights)(spec(), header_, filter, bias, storage, stream);
  }
  OPKILN_BY_FLAGS result<packed_weights> pack(const plain_filter& filter,
                                              std::span<std::byte> storage,
                                              stream_ref stream = {}) const {
    return pack(filter, {}, storage, stream);
  }

  /// Runs with packed weights.
  OPKILN_BY_FLAGS status run(const src_view& src, const packed_weights& weights,
                             const dst_view& dst, const context& resources = {}) const {
    return run_packed({src, dst}, weights, resources);
  }
  OPKILN_BY_FLAGS status run(const src_view& src, const packed_weights& weights,
                             const addends& added, const dst_view& dst,
                             const context& resources = {}) const {
    return run_packed({src, dst, &detail::check_addends, &added.full_bias, &added.residual},
                      weights, resources);
  }

  /// The workspace that `run` needs with a plain filter, which it packs there on each call.
  OPKILN_BY_FLAGS [[nodiscard]] constexpr std::size_t plain_workspace_bytes(int workers = 1) const {
    return detail::plain_workspace(spec()).bytes(workers);
  }

  /// Runs with a plain filter, as training needs. The bias may be `{}`.
  OPKILN_BY_FLAGS status run(const src_view& src, const plain_filter& filter,
                             const channel_bias& bias, const dst_view& dst,
                             const context& resources) const {
    return run_plain({src, dst}, filter, bias, resources);
  }
  OPKILN_BY_FLAGS status run(const src_view& src, const plain_filter& filter,
                             const channel_bias& bias, const addends& added, const dst_view& dst,
                             const context& resources) const {
    return run_plain({src, dst, &detail::check_addends, &added.full_bias, &added.residual}, filter,
                     bias, resources);
  }

 private:
  // Else the arguments' types are those of the kernel, and need no check.
  static constexpr bool is_erased = std::is_same_v<Arguments, detail::erased_arguments>;

  [[gnu::always_inline]] status run_packed(const detail::conv_views& views,
                                           const packed_weights& weights,
                                           const context& resources) const {
    if constexpr (is_erased) {
      if (status error; !detail::check_kinds(spec(), views, error)) return error;
    }
    return detail::run_packed(spec(), header_, views, weights, resources);
  }

  [[gnu::always_inline]] status run_plain(const detail::conv_views& views,
                                          const plain_filter& filter, const channel_bias& bias,
                                          const context& resources) const {
    if constexpr (is_erased) {
      if (status error; !detail::check_kinds(spec(), views, error) ||
                        !detail::check_kinds(spec(), filter, bias, error))
        return error;
    }
    return detail::run_plain(spec(), views, filter, bias, resources);
  }

  detail::packed_header header_{};
};

/// Runs a filter gradient.
template <class Arguments>
class filter_gradient_plan : public detail::conv_plan_base {
  using parameters = detail::conv_parameters<Arguments>;

 public:
  using conv_plan_base::conv_plan_base;

  /// Overwrites `filter`, in any format, with the gradient summed over the batch.
  OPKILN_BY_FLAGS status run(const typename Arguments::src& src,
                             const typename parameters::dst_gradient& dst_gradient,
                             const typename parameters::filter_gradient& filter,
                             const context& resources = {}) const {
    return detail::run_filter_gradient(spec(), src, dst_gradient, filter, resources);
  }
};

}  // namespace opkiln
