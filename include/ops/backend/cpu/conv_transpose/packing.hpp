// The packed weights of a transposed convolution: the tables of all phases, then their panels. The
// tables differ in what a zero point adds to a sum.
#pragma once

#include <cstddef>

#include <ops/backend/cpu/conv1x1/packing.hpp>
#include <ops/backend/cpu/conv_transpose/phase.hpp>

namespace opkiln::detail::inline OPKILN_FLAGS {

// The whole filter, as one phase reads it.
struct phase_weights : plain_weights {
  const phase* part;
  index_t window_width;

  [[nodiscard]] index_t place_of(index_t tap) const {
    const auto& [down, across, spec] = *part;
    const index_t y = down.last_tap - (tap / across.taps * down.tap_step);
    return (y * window_width) + across.last_tap - (tap % across.taps * across.tap_step);
  }
};

template <product_form Form>
constexpr checked panel_bytes(const phase& part) {
  return product_shape<Form>(part.spec, chunk_words).offset(part.spec.geometry.groups, 0);
}

template <class Src, class Weights, class Dst, product_form Form>
[[gnu::cold]] void pack_phases(const conv_spec& spec, const plain_weights& given, std::byte* table,
                               std::byte* filter) {
  for (index_t number = 0; number < phase::count(spec); ++number) {
    const phase part(spec, number);
    if (part.has_taps()) {
      pack_panels<Src, Weights, Dst, Form, panel_order{chunk_words, true, false}>(
          part.spec, phase_weights{given, &part, spec.geometry.window.w}, table, filter);
    } else {
      pack_table<Src, Dst>(spec, given, table);
    }
    table += channel_table::bytes(spec).value();
    filter += panel_bytes<Form>(part).value();
  }
}

template <product_form Form, class Config>
constexpr void describe_phases(conv_spec& spec) {
  spec.table_bytes = channel_table::bytes(spec) * phase::count(spec);
  spec.filter_bytes = 0;
  for (index_t number = 0; number < phase::count(spec); ++number)
    spec.filter_bytes = spec.filter_bytes + panel_bytes<Form>(phase(spec, number));
  spec.multiplies_signed_codes = Form.takes_signed_codes;
  spec.pack =
      &pack_phases<typename Config::src, typename Config::weights, typename Config::dst, Form>;
}

}  // namespace opkiln::detail::inline OPKILN_FLAGS
