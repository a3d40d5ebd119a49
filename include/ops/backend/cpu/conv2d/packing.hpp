// The weights of conv2d, packed for whichever method its type and its filter call for.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <type_traits>

#include <ops/backend/cpu/conv1x1/packing.hpp>
#include <ops/conv2d.hpp>

namespace opkiln::detail::inline OPKILN_FLAGS {

// F(4x4) evaluates its polynomials at 0, at these two with either sign, and at infinity. They round
// less than the usual 1 and 2, in as many instructions. F(2x2) has 0, 1, -1 and infinity.
inline constexpr float inner_point = 0.625F;
inline constexpr float outer_point = 1.5F;

// Winograd's integers need 16 bits. Products of four bytes are about as fast without it.
template <product_form Form, class Config>
inline constexpr int winograd_tile_on = Form.depth == 4 ? 0 : winograd_tile_of<Config>;

// One product for each place in a transformed tile. A panel holds its weights for the first place,
// then for the second, and so on.
template <product_form Form>
struct winograd_shape {
  index_t inputs;  // Channels of one group.
  index_t outputs;
  index_t places;
  index_t depth;  // 32-bit words of inputs in a sum.
  panel_split panels;

  constexpr explicit winograd_shape(const conv_spec& spec)
      : inputs(spec.geometry.group_inputs()),
        outputs(spec.geometry.group_outputs()),
        places(index_t{spec.winograd_tile + 2} * (spec.winograd_tile + 2)),
        depth(round_up(divide_up(inputs, Form.depth), Form.turn_words())),
        panels(outputs, Form.lanes, Form.widest_panel(true)) {}

  [[nodiscard]] constexpr checked offset(index_t group, index_t vector) const {
    return (checked(group) * panels.vectors + vector) * places * depth * Form.vector_bytes();
  }
};

// The polynomial of three taps at each point. F(2x2)'s are doubled, so that integers stay whole.
template <int Tile>
std::array<double, Tile + 2> evaluate_taps(double first, double middle, double last) {
  const auto at = [&](double x) { return first + (middle * x) + (last * (x * x)); };
  if constexpr (Tile == 2) {
    return {2 * first, at(1), at(-1), 2 * last};
  } else {
    return {first, at(inner_point), at(-inner_point), at(outer_point), at(-outer_point), last};
  }
}

// What interpolation multiplies each point's product by. Integers are divided after their sums.
template <int Tile>
constexpr std::array<double, Tile + 2> interpolation_factors() {
  if constexpr (Tile == 2) {
    return {0.5, 0.5, 0.5, 0.5};
  } else {
    constexpr double inner = double{inner_point} * inner_point;
    constexpr double outer = double{outer_point} * outer_point;
    constexpr double at_inner = 1 / (2 * inner * (inner - outer));
    constexpr double at_outer = 1 / (2 * outer * (outer - inner));
    return {1 / (inner * outer), at_inner, at_inner, at_outer, at_outer, 1};
  }
}

// `to` is the weight's own bytes in the first place.
template <int Tile, bool IsFloat>
[[gnu::hot]] void pack_window(const double (&taps)[9], std::byte* to, index_t place_step) {
  constexpr auto factors = interpolation_factors<Tile>();
  const auto column = [&](int x) { return evaluate_taps<Tile>(taps[x], taps[3 + x], taps[6 + x]); };
  const std::array columns{column(0), column(1), column(2)};
  for (std::size_t y = 0; y < factors.size(); ++y) {
    const auto row = evaluate_taps<Tile>(columns[0][y], columns[1][y], columns[2][y]);
    for (std::size_t x = 0; x < factors.size(); ++x, to += place_step) {
      using packed = std::conditional_t<IsFloat, float, std::int16_t>;
      const auto weight = static_cast<packed>(row[x] * (IsFloat ? factors[y] * factors[x] : 1));
      __builtin_memcpy(to, &weight, sizeof weight);
    }
  }
}

template <class Src, class Weights, class Dst, product_form Form, int Tile>
[[gnu::hot]] void pack_winograd(const conv_spec& spec, const plain_weights& given, std::byte* table,
                                std::byte* filter) {
  pack_table<Src, Dst>(spec, given, table);
  const winograd_shape<Form> size(spec);
  const auto* const weights = static_cast<const storage_t<Weights>*>(given.filter);
  const auto zero_point = static_cast<float>(spec.quantization.filter.zero_point);
  for (index_t g = 0; g < spec.geometry.groups; ++g) {
    for (index_t p = 0; p < size.panels.count; ++p) {
      const interval panel = size.panels[p];
      const index_t step = panel.size() * Form.vector_bytes();
      const index_t first = panel.first * Form.lanes;
      for (index_t i = 0; i < size.inputs; ++i) {
        std::byte* const word = filter + (i / Form.depth * step) + (i % Form.depth * 2);
        for (index_t o = first; o < lesser(panel.last * Form.lanes, size.outputs); ++o) {
          double taps[9];
          for (int tap = 0; tap < 9; ++tap) {
            const index_t place = given.position((g * size.outputs) + o, i, 0, tap);
            taps[spec.geometry.flip ? 8 - tap : tap] =
                static_cast<float>(weights[place]) - zero_point;
          }
          pack_window<Tile, Form.depth == 1>(taps, word + (4 * (o - first)), step * size.depth);
        }
      }
      filter += step * size.depth * size.places;
    }
  }
}

template <product_form Form, class Config>
constexpr void describe_winograd_weights(conv_spec& spec) {
  constexpr int tile = winograd_tile_on<Form, Config>;
  spec.winograd_tile = tile;
  spec.table_bytes = channel_table::bytes(spec);
  spec.filter_bytes = winograd_shape<Form>(spec).offset(spec.geometry.groups, 0);
  spec.pack = &pack_winograd<typename Config::src, typename Config::weights, typename Config::dst,
                             Form, tile>;
}

}  // namespace opkiln::detail::inline OPKILN_FLAGS
