// What the CPU convolutions pack for each output channel, and how they pack a weight.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include <ops/detail/base/bits.hpp>
#include <ops/detail/conv/spec.hpp>
#include <ops/detail/conv/tflite.hpp>
#include <ops/weights.hpp>

namespace opkiln::detail::inline OPKILN_FLAGS {

// Arrays of 32-bit values. Each is long enough that a vector can be read from any channel on.
class channel_table {
 public:
  channel_table(const conv_spec& spec, const std::byte* table)
      : first_(const_cast<std::byte*>(table)), bytes_each_(bytes_each(spec).value()) {}
  explicit channel_table(const conv_call& call) : channel_table(*call.spec, call.table) {}

  static constexpr checked bytes(const conv_spec& spec) {
    return bytes_each(spec) * (spec.key.types.src.is_quantized() ? 3 : 1);
  }

  // Where a sum starts: at the bias, less what the inputs' offset from real zero will add.
  [[nodiscard]] std::uint32_t* starts() const { return reinterpret_cast<std::uint32_t*>(first_); }
  [[nodiscard]] float* sum_scales() const { return reinterpret_cast<float*>(first_ + bytes_each_); }
  // With 8-bit outputs: a sum's scale over the output's.
  [[nodiscard]] float* multipliers() const {
    return reinterpret_cast<float*>(first_ + (2 * bytes_each_));
  }
  [[nodiscard]] float& largest_multiplier() const { return multipliers()[(bytes_each_ / 4) - 1]; }
  // With tflite rounding, these two take the place of the floats.
  [[nodiscard]] std::int32_t* mantissas() const {
    return reinterpret_cast<std::int32_t*>(multipliers());
  }
  [[nodiscard]] std::int32_t* shifts() const {
    return reinterpret_cast<std::int32_t*>(sum_scales());
  }
  // With float outputs of integer sums.
  [[nodiscard]] float* float_biases() const { return multipliers(); }

 private:
  static constexpr checked bytes_each(const conv_spec& spec) {
    return (checked(spec.dst_shape().c) * 4 + cache_line).in_whole_cache_lines();
  }

  std::byte* first_;
  index_t bytes_each_;
};

template <class Src, class Dst>
void pack_table(const conv_spec& spec, const plain_weights& given, std::byte* memory,
                std::byte* /*filter*/ = nullptr) {
  using bias_element = storage_t<bias_dtype<Dst>>;
  const channel_table table(spec, memory);
  for (index_t c = 0; c < spec.dst_shape().c; ++c) {
    const bias_element bias =
        given.bias != nullptr ? static_cast<const bias_element*>(given.bias)[c] : bias_element{};
    if constexpr (dtype(Src{}).is_float()) {
      table.starts()[c] = bits_as<std::uint32_t>(static_cast<float>(bias));
    } else if constexpr (dtype(Dst{}).is_float()) {
      table.float_biases()[c] = bias;
    } else {
      table.starts()[c] = static_cast<std::uint32_t>(bias);
    }
    if constexpr (dtype(Src{}).is_quantized()) {
      if (Dst::info.bits == 8 && spec.quantization.rounding == rounding::tflite) {
        const tflite_multiplier multiplier = tflite_multiplier_of(spec, given.scales, c);
        table.mantissas()[c] = multiplier.mantissa;
        table.shifts()[c] = multiplier.shift;
        continue;
      }
      const float scale = table.sum_scales()[c] = spec.sum_scale(given.scales, c);
      if constexpr (Dst::info.bits == 8) {
        const float multiplier = table.multipliers()[c] = scale / spec.quantization.dst.scale;
        float& largest = table.largest_multiplier();
        largest = multiplier > largest ? multiplier : largest;
      }
    }
  }
}

// Integer kernels first flip the top bit of inputs that are not of the kind that they multiply.
inline std::uint8_t sign_flip(const conv_spec& spec) {
  return (spec.key.types.src.lowest() < 0) != spec.multiplies_signed_codes ? 0x80 : 0;
}
inline std::uint8_t flipped_zero_point(const conv_spec& spec) {
  return static_cast<std::uint8_t>(spec.quantization.src.zero_point ^ sign_flip(spec));
}

// Puts a weight into slot `slot` of a word that has `Depth` of them. Gives what it adds to a sum of
// real zeros: inputs have their zero point subtracted, except in quads, which have no room for
// that.
template <int Depth, class Weight>
std::uint32_t pack_weight(const conv_spec& spec, Weight weight, std::uint32_t& word, index_t slot) {
  if constexpr (Depth == 1) {
    word = bits_as<std::uint32_t>(static_cast<float>(weight));
    return 0;
  } else {
    constexpr int bits = 32 / Depth;
    const auto value = static_cast<std::uint32_t>(weight - spec.quantization.filter.zero_point);
    word |= (value & ((1U << bits) - 1)) << (slot * bits);
    const std::uint8_t zero = flipped_zero_point(spec);
    const std::int32_t code = spec.multiplies_signed_codes ? static_cast<std::int8_t>(zero) : zero;
    return Depth == 4 ? value * static_cast<std::uint32_t>(code) : 0;
  }
}

}  // namespace opkiln::detail::inline OPKILN_FLAGS
