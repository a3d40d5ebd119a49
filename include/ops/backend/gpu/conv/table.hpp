// The per-channel values of packed weights, and the kernels that make them.
#pragma once

#include <bit>
#include <cstddef>
#include <type_traits>

#include <ops/backend/gpu/conv/codes.hpp>
#include <ops/backend/gpu/launch.hpp>
#include <ops/detail/conv/tflite.hpp>

namespace opkiln::detail::OPKILN_GPU {

// The type of a bias, and of a full one.
template <class Dst>
using bias_of = std::conditional_t<is_code<Dst>, std::int32_t, Dst>;

// Five arrays, each of which covers the padding lanes of any layout.
template <class Src, class Dst>
struct channel_table {
  sum_of<Src>* start;  // What a sum starts from: the bias, where it has the sum's type, and `fold`.
  word* fold;          // Takes the input's zero point out of a sum over the whole window.
  float* scale;        // See `scale_of`.
  std::int32_t* shift;  // With tflite rounding.
  bias_of<Dst>* bias;   // As given.

  static constexpr index_t length(const conv_spec& spec) {
    return round_up(spec.dst_shape().c, 16);
  }
  static constexpr checked bytes(const conv_spec& spec) { return checked(length(spec)) * 20; }

  channel_table(const conv_spec& spec, const std::byte* area) {
    word* const first = reinterpret_cast<word*>(const_cast<std::byte*>(area));
    start = reinterpret_cast<sum_of<Src>*>(first);
    fold = first + length(spec);
    scale = reinterpret_cast<float*>(fold + length(spec));
    shift = reinterpret_cast<std::int32_t*>(scale + length(spec));
    bias = reinterpret_cast<bias_of<Dst>*>(shift + length(spec));
  }
};

struct channel_scale {
  float scale;  // The merged multiplier, or the bits of tflite's mantissa, or else the sum's scale.
  std::int32_t shift;
};

inline channel_scale scale_of(const conv_spec& spec, const float* scales, index_t channel) {
  const quantization& codes = spec.quantization;
  if (codes.rounding == rounding::tflite) {
    if (scales == nullptr && is_left_out(codes.filter.scale)) return {};
    const tflite_multiplier multiplier = tflite_multiplier_of(spec, scales, channel);
    return {std::bit_cast<float>(multiplier.mantissa), multiplier.shift};
  }
  const bool merged = spec.key.types.dst.bits() == 8 && codes.rounding == rounding::nearest_even;
  return {spec.sum_scale(scales, channel) / (merged ? codes.dst.scale : 1), 0};
}

// An item is a channel.
template <class Src, class Dst>
struct fill_table {
  channel_table<Src, Dst> table;
  plain_filter<Src> filter;
  const bias_of<Dst>* bias;
  index_t channels;
  index_t outputs;  // The filters that one channel sums: several in a depthwise data gradient.
  index_t inputs;
  tap_grid taps;
  std::int32_t input_zero_point;
  channel_scale shared;

  [[nodiscard]] OPKILN_DEVICE word fold_of(index_t c) const {
    word total = 0;
    for (index_t o = c * outputs; o < (c + 1) * outputs; ++o) {
      for (index_t i = 0; i < inputs; ++i) {
        for (int y = 0; y < taps.down.count; ++y) {
          OPKILN_ROLLED
          for (int x = 0; x < taps.across.count; ++x)
            total += static_cast<word>(filter(o, i, taps.down.at(y), taps.across.at(x)));
        }
      }
    }
    return total * static_cast<word>(-input_zero_point);
  }

  OPKILN_DEVICE void run(index_t c) const {
    const bias_of<Dst> own = bias != nullptr && c < channels ? bias[c] : bias_of<Dst>{};
    table.bias[c] = own;
    if constexpr (is_code<Src>) {
      word start = input_zero_point != 0 && c < channels ? fold_of(c) : 0;
      table.fold[c] = start;
      if constexpr (std::is_integral_v<Dst>) start += static_cast<word>(own);
      table.start[c] = start;
      table.scale[c] = shared.scale;
      table.shift[c] = shared.shift;
    } else {
      table.start[c] = widen(own);
    }
  }
};

// Per-channel scales are host memory. As a kernel's parameter they need no copy that would wait.
struct deliver_scales {
  static constexpr index_t capacity = 448;
  float* scales;
  std::int32_t* shifts;
  channel_scale values[capacity];

  OPKILN_DEVICE void run(index_t i) const {
    scales[i] = values[i].scale;
    shifts[i] = values[i].shift;
  }
};

template <class Src, class Dst>
status pack_table(const conv_spec& spec, const plain_weights& given, const tap_grid& taps,
                  std::byte* area, stream_ref stream) {
  const channel_table<Src, Dst> table(spec, area);
  const index_t channels = spec.dst_shape().c;
  const conv_geometry& g = spec.geometry;
  const fill_table<Src, Dst> fill{table,
                                  {spec, given},
                                  static_cast<const bias_of<Dst>*>(given.bias),
                                  channels,
                                  spec.role == conv_role::forward ? 1 : g.group_outputs(),
                                  g.group_inputs(),
                                  taps,
                                  input_codes(spec).zero_point,
                                  scale_of(spec, nullptr, 0)};
  status done = launch_items(fill, table.length(spec), stream);
  if constexpr (is_code<Src>) {
    for (index_t first = 0; done && given.scales != nullptr && first < channels;
         first += deliver_scales::capacity) {
      deliver_scales some{table.scale + first, table.shift + first, {}};
      const index_t count = lesser(channels - first, deliver_scales::capacity);
      for (index_t i = 0; i < count; ++i) some.values[i] = scale_of(spec, given.scales, first + i);
      done = launch_items(some, count, stream);
    }
  }
  return done;
}

}  // namespace opkiln::detail::OPKILN_GPU
