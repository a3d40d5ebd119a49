// Packing depthwise filters: for each group of channels, line by line, one weight per lane.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include <ops/backend/cpu/conv/table.hpp>
#include <ops/backend/cpu/isa/traits.hpp>

namespace opkiln::detail::inline OPKILN_FLAGS {

// Integer weights are packed twice, for windows that start on an even and an odd row.
constexpr index_t group_lines(const conv_geometry& g, int depth) {
  return depth == 1 ? g.window.h : 2 * divide_up(g.window.h + 1, depth);
}
constexpr checked group_weight_bytes(const conv_geometry& g, index_t group, int depth) {
  return checked(group_lines(g, depth)) * g.window.w * group * 4;
}

// A data gradient sums over the multiplier, in one pass with its own weights for each.
constexpr index_t passes_of(const conv_spec& spec) {
  return spec.role == conv_role::backward_data ? spec.geometry.group_outputs() : 1;
}

struct depthwise_packing {
  index_t group;
  bool lines_are_columns;
  index_t groups;
  // In NHWC, tiles read the last channels as a vector that overlaps the one before. It is packed as
  // one more group.
  bool has_overlap;

  constexpr depthwise_packing(const conv_spec& spec, index_t channels_each, bool by_columns)
      : group(channels_each), lines_are_columns(by_columns) {
    const layout order = spec.key.layout.src;
    const index_t channels = spec.dst_shape().c;
    // A block's padding lanes may be whole vectors. They are computed, from zeros.
    groups = round_up(channels, greater(order.block(), group)) / group;
    has_overlap = order.is_channels_last() && spec.key.types.src.is_float() && channels > group &&
                  channels % group != 0;
  }

  [[nodiscard]] constexpr checked bytes(const conv_spec& spec, int depth) const {
    return group_weight_bytes(spec.geometry, group, depth) * (groups + (has_overlap ? 1 : 0)) *
           passes_of(spec);
  }
};

// Compiled for size: it has only a few weights for each channel.
template <class Weight, int Depth>
[[gnu::cold]] void pack_depthwise_filter(const conv_spec& spec, const plain_weights& given,
                                         const depthwise_packing& order, std::byte* table,
                                         std::byte* filter) {
  const conv_geometry& g = spec.geometry;
  const index_t channels = spec.dst_shape().c;
  const index_t passes = passes_of(spec);
  const index_t group_words = group_lines(g, Depth) * g.window.w * order.group;
  const bool reversed = g.flip != (spec.role == conv_role::backward_data);
  // In every format a window's rows follow each other.
  const index_t tap_step = given.position(0, 0, 0, 1);
  const size2 word_step = order.lines_are_columns ? size2{1, g.window.h} : size2{g.window.w, 1};
  std::uint32_t* const starts = channel_table(spec, table).starts();

  const index_t padded = round_up(channels, order.group);
  for (index_t slot = 0; slot < padded + (order.has_overlap ? order.group : 0); ++slot) {
    const index_t c = slot < padded ? slot : slot - padded + channels - order.group;
    for (index_t pass = 0; c < channels && pass < passes; ++pass) {
      auto* const lane = reinterpret_cast<std::uint32_t*>(filter) + (slot % order.group) +
                         (((slot / order.group * passes) + pass) * group_words);
      const Weight* weight = static_cast<const Weight*>(given.filter) +
                             given.position((c * passes) + pass, 0, 0, reversed ? g.taps() - 1 : 0);
      for (index_t y = 0; y < g.window.h; ++y) {
        for (index_t x = 0; x < g.window.w; ++x, weight += reversed ? -tap_step : tap_step) {
          const auto word = [&](index_t row) {
            return order.group * ((row / Depth * word_step.h) + (x * word_step.w));
          };
          starts[c] -= pack_weight<Depth>(spec, *weight, lane[word(y)], y % Depth);
          if constexpr (Depth > 1)
            pack_weight<Depth>(spec, *weight, lane[(group_words / 2) + word(y + 1)],
                               (y + 1) % Depth);
        }
      }
    }
  }
}

// True for layouts that fill a vector with channels, from one block or from several.
constexpr bool fills_vectors(layout order, dtype type, int lanes) {
  return order.is_channels_last() || order.block() >= (type == f32{} ? 4 : lanes);
}

// Only forward f32 has tiles whose lanes are pixels.
constexpr bool has_pixel_lanes(conv_role role, dtype type) {
  return role == conv_role::forward && type == f32{};
}

// True if a float kernel that reads the tensors where they lie can take channels for its lanes.
constexpr bool has_channel_lanes(const conv_spec& spec, int lanes) {
  const layout order = spec.key.layout.src;
  const dtype type = spec.key.types.src;
  const conv_geometry& g = spec.geometry;
  if (!fills_vectors(order, type, lanes) || g.group_outputs() != 1) return false;
  if (order.is_channels_last()) return g.output.c >= lanes;
  // Gathering four planes into a vector pays only for small windows.
  return !has_pixel_lanes(spec.role, type) || lanes / order.block() < 4 ||
         (g.output.c > order.block() && g.taps() <= 9);
}

// Tiles whose lanes are pixels go down columns.
template <int Lanes, bool ByColumns>
[[gnu::always_inline]] constexpr index_t group_on(const conv_spec& spec) {
  const layout order = spec.key.layout.src;
  return !ByColumns || order.is_channels_last() ? Lanes : lesser(order.block(), Lanes);
}

template <class Src, class Weights, class Dst, int Lanes, int Depth, bool ByColumns>
[[gnu::cold]] void pack_depthwise(const conv_spec& spec, const plain_weights& given,
                                  std::byte* table, std::byte* filter) {
  pack_table<Src, Dst>(spec, given, table);
  pack_depthwise_filter<storage_t<Weights>, Depth>(
      spec, given, {spec, group_on<Lanes, ByColumns>(spec), ByColumns}, table, filter);
}

// One copy serves every instruction set.
[[gnu::cold, gnu::noinline]] constexpr void size_depthwise_weights(conv_spec& spec, index_t group,
                                                                   int depth) {
  spec.table_bytes = channel_table::bytes(spec);
  spec.filter_bytes = depthwise_packing(spec, group, false).bytes(spec, depth);
}

template <product_form Form, class Config, bool ByColumns = false>
constexpr void describe_depthwise_weights(conv_spec& spec) {
  if constexpr (!ByColumns && has_pixel_lanes(Config::operation::role, typename Config::src{})) {
    if (!has_channel_lanes(spec, Form.lanes))
      return describe_depthwise_weights<Form, Config, true>(spec);
  }
  size_depthwise_weights(spec, group_on<Form.lanes, ByColumns>(spec), Form.depth);
  spec.multiplies_signed_codes = Form.takes_signed_codes;
  spec.pack = &pack_depthwise<typename Config::src, typename Config::weights, typename Config::dst,
                              Form.lanes, Form.depth, ByColumns>;
}

}  // namespace opkiln::detail::inline OPKILN_FLAGS
