// One description for the convolutions and their gradients, so that a test is written once for all.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <ops/conv1x1.hpp>
#include <ops/depthwise.hpp>
#include <ops/local.hpp>

#include "support/engine.hpp"

namespace testing {

using opkiln::index_t;

enum class family : std::uint8_t {
  depthwise,
  conv1x1,
  local,
  conv2d,
  fully_connected,
  conv_transpose
};
enum class role : std::uint8_t { forward, backward_data, backward_filter };

// Those that have gradients and GPU kernels.
inline constexpr std::array all_families{family::depthwise, family::conv1x1, family::local};
inline constexpr std::array all_roles{role::forward, role::backward_data, role::backward_filter};

// An operator ignores the fields that its own problem lacks.
struct conv_problem {
  family kind = family::depthwise;
  role pass = role::forward;
  ops::signature types{ops::f32{}, ops::f32{}, ops::f32{}};
  ops::layout layout{};

  ops::shape input{};
  index_t multiplier = 1;
  index_t outputs = 1;
  index_t groups = 1;
  ops::size2 window = 1;
  ops::size2 stride = 1;
  ops::padding padding{};
  ops::size2 dilation = 1;
  bool flip = false;
  ops::activation activation{};
  ops::quantization quantization{};
  std::optional<ops::layout> input_layout{};  // Where it is not `layout`.
  ops::size2 output_padding = 0;

  // Worked out here, apart from the library. The problem must be valid.
  [[nodiscard]] ops::shape output() const;
  [[nodiscard]] ops::filter_shape filter() const;
  // The most products that one result sums.
  [[nodiscard]] index_t sum_length() const;
  [[nodiscard]] index_t multiplications() const;

  // The dtypes in the places of the forward operator's tensors, whichever way the problem runs.
  [[nodiscard]] ops::dtype input_type() const;
  [[nodiscard]] ops::dtype filter_type() const;
  [[nodiscard]] ops::dtype output_type() const;
  [[nodiscard]] ops::dtype bias_type() const;

  [[nodiscard]] ops::depthwise_problem as_depthwise() const;
  [[nodiscard]] ops::conv1x1_problem as_conv1x1() const;
  [[nodiscard]] ops::local_problem as_local() const;

  [[nodiscard]] std::string describe() const;
};

std::string name_of(family kind, role pass);
std::string name_of(const ops::signature& types);  // Such as "qs8,qs8,qs32".

// The support trait, as values.
std::vector<ops::signature> conv_signatures(family kind, role pass);
std::vector<ops::layout> conv_layouts();

}  // namespace testing
