// Activations. A tag is both an option of a kernel type and, as `ops::relu{}`, a run-time value.
#pragma once

#include <cstdint>

#include <ops/detail/base/bits.hpp>
#include <ops/detail/base/flags.hpp>

namespace opkiln {

/// The function applied to each result, after the bias and the residual. NaN stays NaN.
struct activation {
  enum class kind : std::uint8_t {
    identity = 0,
    clamp = 1,
    hard_swish = 2,
    sigmoid = 3,
    silu = 4,
    hard_sigmoid = 5,
  };

  kind function = kind::identity;
  float low = -detail::infinity;  ///< The bounds of `clamp`.
  float high = detail::infinity;

  // By the bits, less the sign of a zero, so that it needs no FPU and survives -ffast-math.
  OPKILN_BY_FLAGS friend constexpr bool operator==(const activation& a, const activation& b) {
    const auto same = [](float x, float y) {
      const auto first = detail::bits_as<std::uint32_t>(x);
      const auto second = detail::bits_as<std::uint32_t>(y);
      return first == second || (first | second) << 1 == 0;
    };
    return a.function == b.function && same(a.low, b.low) && same(a.high, b.high);
  }
};

/// Limits results to [low, high], in real units also when the output is quantized.
OPKILN_BY_FLAGS constexpr activation clamp(float low, float high) {
  return {activation::kind::clamp, low, high};
}

namespace detail {

template <class Tag>
struct activation_option {
  using field = activation;

  OPKILN_BY_FLAGS constexpr operator activation() const { return Tag::value; }
  template <class Problem>
    requires requires(Problem problem) { problem.activation; }
  static constexpr void apply(Problem& problem) {
    problem.activation = Tag::value;
  }
};

}  // namespace detail

/// v.
struct identity : detail::activation_option<identity> {
  static constexpr activation value{};
};
/// max(v, 0).
struct relu : detail::activation_option<relu> {
  static constexpr activation value = clamp(0, detail::infinity);
};
/// min(max(v, 0), 6).
struct relu6 : detail::activation_option<relu6> {
  static constexpr activation value = clamp(0, 6);
};
/// v * min(max(v + 3, 0), 6) / 6.
struct hard_swish : detail::activation_option<hard_swish> {
  static constexpr activation value{activation::kind::hard_swish};
};
/// 1 / (1 + exp(-v)). Float outputs only.
struct sigmoid : detail::activation_option<sigmoid> {
  static constexpr activation value{activation::kind::sigmoid};
};
/// v / (1 + exp(-v)). Float outputs only.
struct silu : detail::activation_option<silu> {
  static constexpr activation value{activation::kind::silu};
};
/// min(max(v + 3, 0), 6) / 6. In a convolution, float outputs only.
struct hard_sigmoid : detail::activation_option<hard_sigmoid> {
  static constexpr activation value{activation::kind::hard_sigmoid};
};

}  // namespace opkiln
