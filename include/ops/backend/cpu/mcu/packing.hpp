// What the microcontroller kernels pack: a table for the channels. They read the plain filter.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>

#include <ops/detail/base/bits.hpp>
#include <ops/detail/conv/spec.hpp>
#include <ops/detail/conv/tflite.hpp>
#include <ops/detail/core/target.hpp>

namespace opkiln::detail::inline OPKILN_FLAGS::mcu {

template <class Config>
concept has_own_kernel = Config::key.types == signature(qs8{}, qs8{}, qs8{});

// In 32 bits on every processor, so that a host can pack for a board.
using filter_order =
    basic_filter_indexer<std::conditional_t<sizeof(index_t) == 4, index_t, std::int32_t>>;

struct channel {
  std::uint32_t bias;
  tflite_multiplier multiplier;  // With the other roundings, its mantissa is the sum's scale.
};

// All that is packed: the filter's order, then one `channel` for each output.
inline const filter_order& order_of(const conv_call& call) {
  return *reinterpret_cast<const filter_order*>(call.table);
}

template <bool UsesFloats>
void pack(const conv_spec& spec, const plain_weights& given, std::byte* table,
          std::byte* /*filter*/) {
  // A board has nothing to narrow, and needs no copy.
  using narrowed =
      std::conditional_t<sizeof(index_t) == 4, const filter_order&, const filter_order>;
  narrowed order(given.position);
  std::memcpy(table, &order, sizeof order);
  auto* const channels = reinterpret_cast<channel*>(table + sizeof order);
  const quantization& codes = spec.quantization;
  for (index_t c = 0; c < spec.filter.outputs; ++c) {
    if (given.bias != nullptr) channels[c].bias = static_cast<const std::uint32_t*>(given.bias)[c];
    if (!UsesFloats || codes.rounding == rounding::tflite) {
      channels[c].multiplier = {codes.src.scale, spec.filter_scale(given.scales, c),
                                codes.dst.scale};
    } else {
      channels[c].multiplier.mantissa = bits_as<std::int32_t>(spec.sum_scale(given.scales, c));
    }
  }
}

// A constant plan's filter is in OIHW. A run-time plan has room for any format.
[[gnu::cold, gnu::noinline]] constexpr void describe_sizes(conv_spec& spec, bool is_constant) {
  const auto elements = static_cast<index_t>(
      filter_elements(spec.filter, is_constant ? filter_format::oihw : filter_format::oihw8i8o));
  spec.reads_plain_filter = true;
  spec.table_bytes =
      index_t{sizeof(filter_order)} + (spec.filter.outputs * index_t{sizeof(channel)});
  spec.filter_bytes = elements <= INT32_MAX ? elements : -1;  // Which counts as an overflow.
}

template <class Config>
constexpr void describe_weights(conv_spec& spec) {
  describe_sizes(spec, is_scheduled<Config>);
  spec.pack = &pack<!needs_no_floats<Config>>;
}

}  // namespace opkiln::detail::inline OPKILN_FLAGS::mcu
