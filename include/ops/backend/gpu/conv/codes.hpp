// One integer kernel serves every 8-bit signature, because all of them become signed bytes.
#pragma once

#include <cstdint>
#include <type_traits>

#include <ops/backend/gpu/element.hpp>
#include <ops/detail/conv/spec.hpp>

namespace opkiln::detail::OPKILN_GPU {

using code = std::uint8_t;

// What kernels are instantiated on.
template <class Dtype>
using element_of = std::conditional_t<Dtype::info.bits == 8, code, storage_t<Dtype>>;

template <class Element>
inline constexpr bool is_code = std::is_same_v<Element, code>;
template <class Element>
inline constexpr bool is_integer = std::is_integral_v<Element> || std::is_enum_v<Element>;
template <class Element>
using sum_of = std::conditional_t<is_integer<Element>, word, float>;
template <class Element>
inline constexpr int per_word = 4 / static_cast<int>(sizeof(Element));

// How the codes of a tensor are read. All zero for floats.
struct signed_codes {
  word flip = 0;                // Flipping the top bit of an unsigned code takes 128 from it.
  word padding = 0;             // Real zeros, as they would be stored.
  std::int32_t zero_point = 0;  // After the flip.

  signed_codes() = default;
  constexpr signed_codes(dtype type, const quantizer& codes) {
    const int shift = type == qa8{} ? 128 : 0;
    flip = in_each_byte(shift);
    padding = in_each_byte(codes.zero_point);
    zero_point = codes.zero_point - shift;
  }

  [[nodiscard]] OPKILN_DEVICE std::int32_t centred(code stored) const {
    return static_cast<std::int8_t>(stored ^ flip) - zero_point;
  }
};

constexpr signed_codes input_codes(const conv_spec& spec) {
  return {spec.key.types.src, spec.quantization.src};
}

// A weight less its zero point may need nine bits. It is then packed as the sum of two signed
// bytes, or of three if it can be 255, and the kernel passes over its input once for each.
constexpr int weight_parts(const conv_spec& spec) {
  const std::int32_t zero =
      signed_codes(spec.key.types.weights, spec.quantization.filter).zero_point;
  return zero == 0 ? 1 : zero == -128 ? 3 : 2;
}

OPKILN_DEVICE code part_of_weight(std::int32_t weight, index_t part) {
  const auto up_to = [&](index_t parts) { return bounded(weight, -128 * parts, 127 * parts); };
  return static_cast<code>(up_to(part + 1) - up_to(part));
}

// A tensor's elements as floats. Codes count steps from their zero point.
template <class Element>
struct element_values {
  signed_codes codes;
  code_range range;

  element_values(dtype type, const quantizer& given) {
    if (!type.is_quantized()) return;
    codes = {type, given};
    range = {type, given.zero_point};
  }

  [[nodiscard]] OPKILN_DEVICE auto read(Element stored) const {
    if constexpr (is_code<Element>) {
      return codes.centred(stored);
    } else {
      return widen(stored);
    }
  }
  [[nodiscard]] OPKILN_DEVICE Element written(float value) const {
    if constexpr (is_code<Element>) {
      return static_cast<code>(range.saturate(rintf(value)));
    } else {
      return narrowed<Element>(value);
    }
  }
};

// Some taps of a filter along one axis, in the order in which they meet the input.
struct tap_list {
  int first = 0;
  int step = 1;
  int count = 1;

  [[nodiscard]] OPKILN_HOST_DEVICE constexpr index_t at(index_t i) const {
    return first + (i * step);
  }
};
struct tap_grid {
  tap_list down;
  tap_list across;

  [[nodiscard]] constexpr index_t size() const { return index_t{down.count} * across.count; }
};

constexpr tap_grid all_taps(const conv_geometry& g) {
  const auto all = [&](index_t taps) {
    const auto count = static_cast<int>(taps);
    return g.flip ? tap_list{count - 1, -1, count} : tap_list{0, 1, count};
  };
  return {all(g.window.h), all(g.window.w)};
}

// The filter as the user gave it.
template <class Element>
struct plain_filter {
  const Element* data;
  filter_indexer position;
  signed_codes codes;

  plain_filter(const conv_spec& spec, const plain_weights& given)
      : data(static_cast<const Element*>(given.filter)),
        position(given.position),
        codes(spec.key.types.weights, spec.quantization.filter) {}

  // A centred integer, or the element.
  OPKILN_DEVICE auto operator()(index_t o, index_t i, index_t y, index_t x) const {
    if constexpr (is_code<Element>) {
      return codes.centred(data[position(o, i, y, x)]);
    } else {
      return data[position(o, i, y, x)];
    }
  }
};

}  // namespace opkiln::detail::OPKILN_GPU
