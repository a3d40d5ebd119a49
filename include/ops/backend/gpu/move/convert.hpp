// What a relayout does to one element: nothing, or the conversion of docs/operators.md.
#pragma once

#include <cstdint>
#include <type_traits>

#include <ops/backend/gpu/element.hpp>
#include <ops/relayout.hpp>

namespace opkiln::detail::OPKILN_GPU {

// `channel_values` for the device.
template <class Value>
struct by_channel {
  Value values[channel_values<Value>::capacity]{};
  index_t count;

  by_channel(const channel_values<Value>& given) : count(given.size()) {
    for (index_t c = 0; c < count; ++c) values[c] = given.at_or(c, {});
  }
  [[nodiscard]] OPKILN_DEVICE Value at_or(index_t channel, Value otherwise) const {
    return count == 0 ? otherwise : values[count == 1 ? 0 : channel];
  }
};

// Both kinds give a function for one channel, and the value of padding lanes.
template <class Unit>
struct same_bits {
  using src = Unit;
  using dst = Unit;
  Unit padding;

  explicit same_bits(const relayout_spec& spec)
      : padding(static_cast<Unit>(spec.problem.dst.zero_point)) {}

  OPKILN_DEVICE static auto for_channel(index_t /*c*/) {
    return [](Unit element) { return element; };
  }
};

template <class Src, class Dst>
struct conversion {
  using src = storage_t<Src>;
  using dst = storage_t<Dst>;
  static constexpr number_kind src_kind = Src::info.kind;
  static constexpr number_kind dst_kind = Dst::info.kind;

  by_channel<float> scales;
  by_channel<float> offsets;
  bool is_affine;
  quantizer from;
  float to_scale;
  code_range range;
  dst padding{};

  explicit conversion(const relayout_spec& spec)
      : scales(spec.problem.scale),
        offsets(spec.problem.offset),
        is_affine(spec.is_affine()),
        from(spec.problem.src),
        to_scale(spec.problem.dst.scale),
        range(Dst{}, spec.problem.dst.zero_point) {
    if constexpr (dst_kind == number_kind::quantized) padding = static_cast<dst>(range.zero_point);
  }

  // NOLINTNEXTLINE(modernize-use-nodiscard): nvcc 12.6 takes the deduced type for void, and warns
  OPKILN_DEVICE auto for_channel(index_t c) const {
    return [this, scale = scales.at_or(c, 1), offset = offsets.at_or(c, 0)](src element) {
      const float v = real_of(element);
      return element_for(is_affine ? rounded_product(v, scale) + offset : v);
    };
  }

 private:
  [[nodiscard]] OPKILN_DEVICE float real_of(src element) const {
    if constexpr (src_kind == number_kind::floating) {
      return widen(element);
    } else {
      const std::int32_t sign = std::is_same_v<Src, qs4> && element > 7 ? 16 : 0;
      return rounded_product(static_cast<float>(element - sign - from.zero_point), from.scale);
    }
  }
  [[nodiscard]] OPKILN_DEVICE dst element_for(float v) const {
    if constexpr (dst_kind == number_kind::floating) {
      return narrowed<dst>(v);
    } else if constexpr (dst_kind == number_kind::quantized) {
      return static_cast<dst>(range.saturate(roundf(rounded_quotient(v, to_scale))));
    } else {
      return static_cast<dst>(range.saturate(rintf(v)));
    }
  }
};

}  // namespace opkiln::detail::OPKILN_GPU
