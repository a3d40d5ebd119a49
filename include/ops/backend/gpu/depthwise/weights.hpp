// The packed filter that every depthwise kernel reads.
#pragma once

#include <cstddef>
#include <type_traits>

#include <ops/backend/gpu/conv/geometry.hpp>
#include <ops/backend/gpu/conv/table.hpp>

namespace opkiln::detail::OPKILN_GPU {

// Words in the order (layer, column, row, channel). A word is one float, or the bytes of four rows.
// A layer is one part of the weights, for one of the input channels that an output sums.
template <class Src>
struct depthwise_filter {
  static constexpr int rows_per_word = is_code<Src> ? 4 : 1;

  const sum_of<Src>* words = nullptr;
  index_t channels;
  int word_rows;
  int columns;
  int parts;

  constexpr explicit depthwise_filter(const conv_spec& spec)
      : channels(round_up(spec.dst_shape().c, 16)),
        word_rows(static_cast<int>(divide_up(spec.filter.h, rows_per_word))),
        columns(static_cast<int>(spec.filter.w)),
        parts(weight_parts(spec)) {}
  depthwise_filter(const conv_spec& spec, const std::byte* packed) : depthwise_filter(spec) {
    words = reinterpret_cast<const sum_of<Src>*>(packed);
  }

  [[nodiscard]] constexpr checked size(const conv_spec& spec) const {
    return checked(channels) * word_rows * columns * parts * group_inputs_of(spec);
  }

  [[nodiscard]] OPKILN_DEVICE const sum_of<Src>* at(index_t layer, int row, int column,
                                                    index_t c) const {
    return words +
           (((((layer * columns) + column) * word_rows) + (row / rows_per_word)) * channels) + c;
  }
  // One weight out of the word that holds it.
  OPKILN_DEVICE static auto weight_in(sum_of<Src> held, int row) {
    if constexpr (is_code<Src>) {
      return static_cast<std::int8_t>(held >> (row % 4 * 8));
    } else {
      return held;
    }
  }
};

// An item is a word.
template <class Src>
struct pack_depthwise_filter {
  plain_filter<Src> plain;
  sum_of<Src>* words;
  divider padded_channels;
  divider word_rows;
  divider columns;
  divider parts;
  index_t channels;
  index_t fan_in;
  index_t rows;
  bool reversed;

  OPKILN_DEVICE void run(index_t item) const {
    index_t rest = item;
    const index_t c = padded_channels.take(rest);
    const index_t word_row = word_rows.take(rest);
    const index_t column = columns.take(rest);
    const index_t part = parts.take(rest);
    const auto weight = [&](index_t row) {
      return plain((c * fan_in) + rest, 0, reversed ? rows - 1 - row : row,
                   reversed ? columns.size() - 1 - column : column);
    };
    if constexpr (is_code<Src>) {
      word four = 0;
      for (index_t row = word_row * 4; c < channels && row < lesser((word_row + 1) * 4, rows);
           ++row) {
        four |= word{part_of_weight(weight(row), part)} << (row % 4 * 8);
      }
      words[item] = four;
    } else {
      words[item] = c < channels ? widen(weight(word_row)) : 0;
    }
  }
};

template <class Src, class Dst>
status pack_depthwise(const conv_spec& spec, const plain_weights& given, std::byte* table,
                      std::byte* packed, stream_ref stream) {
  if (auto done = pack_table<Src, Dst>(spec, given, all_taps(spec.geometry), table, stream); !done)
    return done;
  const depthwise_filter<Src> filter(spec, packed);
  const pack_depthwise_filter<Src> job{
      {spec, given},      reinterpret_cast<sum_of<Src>*>(packed),
      filter.channels,    filter.word_rows,
      filter.columns,     filter.parts,
      spec.dst_shape().c, group_inputs_of(spec),
      spec.filter.h,      spec.geometry.flip != (spec.role == conv_role::backward_data)};
  return launch_items(job, filter.size(spec).value(), stream);
}

}  // namespace opkiln::detail::OPKILN_GPU
