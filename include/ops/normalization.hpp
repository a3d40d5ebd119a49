// Layer, group and instance normalisation: (x - mean) / sqrt(variance + epsilon) * scale + bias.
// A run takes the input, the scale and the bias. No array has gaps, and the output may be the
// input.
#pragma once

#include <ops/array_plan.hpp>

namespace opkiln {

/// The statistics, the scale and the bias go over the axes from `axis` on.
struct layer_normalization_problem {
  dims input{};
  index_t axis = -1;
  float epsilon = 1e-5F;
  bool keeps_mean = false;  ///< Then it is RMS normalisation.
};

/// The input is (batch, channels, any others). The scale and the bias have a value for each
/// channel.
struct group_normalization_problem {
  dims input{};
  index_t groups = 1;
  float epsilon = 1e-5F;
};

/// The same with a group for each channel.
struct instance_normalization_problem {
  dims input{};
  float epsilon = 1e-5F;
};

namespace detail {

// Row r is (channels, pixels), and takes the scales of group r % groups.
struct normalization_spec : array_spec<3> {
  index_t rows = 0;
  index_t groups = 1;
  index_t channels = 0;
  index_t pixels = 1;
  float epsilon = 0;
  bool keeps_mean = false;
};

inline namespace OPKILN_FLAGS {

constexpr bool divide_into_rows(layer_normalization_problem given, normalization_spec& spec,
                                status& error) {
  if (!settle_axis(given.axis, given.input.size(), error)) return false;
  spec.rows = given.input.elements(0, static_cast<int>(given.axis));
  spec.channels = given.input.elements(static_cast<int>(given.axis));
  spec.keeps_mean = given.keeps_mean;
  return true;
}

constexpr bool divide_into_rows(const group_normalization_problem& given, normalization_spec& spec,
                                status& error) {
  const dims& input = given.input;
  if (input.size() < 2)
    return refuse(error, errc::invalid_problem, "input: it needs a batch and channels");
  if (given.groups < 1 || input[1] % given.groups != 0) {
    return refuse(error, errc::invalid_problem, "groups: it is {}, but must divide the {} channels",
                  given.groups, input[1]);
  }
  spec.groups = given.groups;
  spec.rows = input[1] == 0 ? 0 : input[0] * given.groups;
  spec.channels = input[1] / given.groups;
  spec.pixels = input.elements(2);
  return true;
}

constexpr bool divide_into_rows(const instance_normalization_problem& given,
                                normalization_spec& spec, status& error) {
  return divide_into_rows(group_normalization_problem{given.input, greater(given.input[1], 1)},
                          spec, error);
}

}  // namespace OPKILN_FLAGS

template <class Problem, class Dtype>
struct normalization_op {
  static constexpr const char* name = "normalization";
  static_assert(is_float_dtype<Dtype>, "opkiln: a normalisation takes f32, f16 and bf16");
  using signature = Dtype(Dtype, Dtype, Dtype);
  using problem = Problem;
  using spec = normalization_spec;

  OPKILN_BY_FLAGS [[gnu::cold]] static constexpr bool resolve(const problem& given, spec& resolved,
                                                              status& error) {
    auto& [output, input, scale, bias] = resolved.arrays;
    if (!check_form("input", given.input, input, error) ||
        !divide_into_rows(given, resolved, error))
      return false;
    if (bits_as<std::uint32_t>(given.epsilon) >= 0x7F800000U)
      return refuse(error, errc::invalid_problem, "epsilon: it must be finite and not negative");
    resolved.epsilon = given.epsilon;
    resolved.output = given.input;
    output = input;
    input.may_be_output = true;
    scale.bytes = bias.bytes = resolved.groups * resolved.channels * scale.element_bytes;
    return true;
  }
};

}  // namespace detail

template <class Dtype, class Backend>
struct layer_normalization
    : detail::array_kernel<detail::normalization_op<layer_normalization_problem, Dtype>, Backend> {
};

template <class Dtype, class Backend>
struct group_normalization
    : detail::array_kernel<detail::normalization_op<group_normalization_problem, Dtype>, Backend> {
};

template <class Dtype, class Backend>
struct instance_normalization
    : detail::array_kernel<detail::normalization_op<instance_normalization_problem, Dtype>,
                           Backend> {};

}  // namespace opkiln
