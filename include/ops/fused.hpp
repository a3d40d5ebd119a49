// Convolutions fused into one kernel. It works in strips of rows, so the tensors between the stages
// stay in cache and never exist whole. Each stage rounds or requantizes as it would on its own.
#pragma once

#include <optional>

#include <ops/detail/fused/operator.hpp>

namespace opkiln {

/// What a stage before the last does to its sums.
struct inner_stage {
  opkiln::activation activation{};
  quantizer filter{};  ///< Leave the scale out when the weights carry one per channel.
  quantizer dst{};     ///< Of the tensor that the stage gives to the next.
};

/// A depthwise convolution, then a conv1x1. The geometry is the first's. `activation`, and all of
/// `quantization` but `src` and `rounding`, are the last's.
struct separable_problem {
  shape input{};
  index_t outputs = 0;
  size2 window{};             ///< Has no default.
  size2 stride{};             ///< 1 if left out.
  opkiln::padding padding{};  ///< Above and below, it is shorter than the dilated window.
  size2 dilation{};           ///< 1 if left out.
  inner_stage depthwise{};
  std::optional<opkiln::activation> activation{};  ///< Identity if left out.
  opkiln::quantization quantization{};
};

/// A conv1x1 to `expanded` channels, and then the same as a `separable_problem`.
struct inverted_residual_problem {
  shape input{};
  index_t expanded = 0;
  index_t outputs = 0;
  size2 window{};
  size2 stride{};
  opkiln::padding padding{};
  size2 dilation{};
  inner_stage expand{};
  inner_stage depthwise{};
  std::optional<opkiln::activation> activation{};
  opkiln::quantization quantization{};
};

namespace detail {

struct separable_op : fused_operator<separable_problem> {
  static constexpr const char* name = "separable";
};
struct inverted_residual_op : fused_operator<inverted_residual_problem> {
  static constexpr const char* name = "inverted_residual";
};

}  // namespace detail

/// Depthwise and project. Its `plan` gives a `fused_plan`.
template <class Types, class Layout, class Backend, class... Options>
struct separable : detail::kernel<detail::separable_op, Types, Layout, Backend, Options...> {};

/// Expand, depthwise and project: MobileNetV2's block. Its `plan` gives a `fused_plan`. For the
/// shortcut, give `run` the input as the residual too.
template <class Types, class Layout, class Backend, class... Options>
struct inverted_residual
    : detail::kernel<detail::inverted_residual_op, Types, Layout, Backend, Options...> {};

template <>
struct detail::operator_of<separable> {
  using type = separable_op;
};
template <>
struct detail::operator_of<inverted_residual> {
  using type = inverted_residual_op;
};

}  // namespace opkiln
