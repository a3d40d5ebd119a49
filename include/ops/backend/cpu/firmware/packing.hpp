// Weights in the order of a firmware kernel's inner loop. It is plain C++, so a host can pack them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>

#include <ops/backend/cpu/firmware/layer.hpp>
#include <ops/detail/conv/constant.hpp>
#include <ops/detail/conv/tflite.hpp>

namespace opkiln::detail::inline OPKILN_FLAGS::firmware {

template <class Isa>
inline constexpr bool has_vectors = std::is_same_v<Isa, isa::helium>;
template <class Isa>
inline constexpr tile_sizes tile_sizes_of =
    has_vectors<Isa> ? tile_sizes{16, 8, false} : tile_sizes{4, 4, true};

// Vectors hold the sums of a depthwise tile's even channels, and then those of the odd ones.
constexpr index_t bias_place(index_t channel, bool in_vectors) {
  return in_vectors ? (channel / 2) + (channel % 2 * 4) : channel;
}

template <class Isa, bool UsesFloats>
class weights_packer {
  static constexpr tile_sizes tiles = tile_sizes_of<Isa>;

 public:
  // `packed` is zeroed.
  weights_packer(const conv_spec& spec, const layer& own, const stage_arrays& given,
                 std::byte* packed)
      : spec_(spec), layer_(own), given_(given), packed_(packed) {}

  void pack() const {
    pack_multipliers();
    const method way = method_of(spec_, tiles);
    const index_t width = tile_outputs(way, tiles);
    const index_t outputs = layer_.outputs;
    std::byte* tile = packed_ + layer_.tiles_offset;
    for (index_t group = 0; group < layer_.groups; ++group) {
      for (index_t first = 0; first < outputs; first += width, tile += width * (4 + layer_.terms)) {
        for (index_t i = 0; i < width; ++i) {
          if (way == method::depthwise) {
            // The last tile overlaps the one before.
            pack_channel(lesser(first, outputs - width) + i, tile, i);
          } else if (first + i < outputs) {
            pack_output((group * outputs) + first + i, tile, i, width);
          }
        }
      }
    }
  }

 private:
  [[nodiscard]] bool rounds_in_floats() const {
    return UsesFloats && spec_.quantization.rounding != rounding::tflite;
  }

  [[nodiscard]] tflite_multiplier multiplier_of(index_t output) const {
    if (rounds_in_floats())
      return {bits_as<std::int32_t>(spec_.sum_scale(given_.scales, output)), 0};
    const quantization& codes = spec_.quantization;
    return {codes.src.scale, spec_.filter_scale(given_.scales, output), codes.dst.scale};
  }

  // A multiplier too small for its form is 0. Its sums are made 0 instead, so that any will do.
  [[nodiscard]] bool is_dead(index_t output) const { return multiplier_of(output).mantissa == 0; }

  void pack_multipliers() const {
    const index_t count = (layer_.shifts_offset - index_t{sizeof(packed_start)}) / 4;
    packed_start start{layer_.label, 0};
    for (index_t c = 0; c < count; ++c) {
      if (!is_dead(c) && multiplier_of(c).shift >= 0) start.has_large_multiplier = 1;
    }
    std::memcpy(packed_, &start, sizeof start);
    for (index_t c = 0; c < count; ++c) {
      auto [mantissa, shift] = is_dead(c) ? tflite_multiplier{1 << 30, -1} : multiplier_of(c);
      auto stored = static_cast<std::uint32_t>(mantissa);
      if (start.has_large_multiplier == 0 && !has_vectors<Isa>) {
        stored *= 2;  // As `word_tiles::requantize` takes both.
        shift = -shift - 1;
      }
      std::memcpy(packed_ + sizeof start + (4 * c), &stored, 4);
      packed_[layer_.shifts_offset + c] = static_cast<std::byte>(shift);
    }
  }

  [[nodiscard]] std::uint32_t bias_of(index_t output) const {
    return given_.bias == nullptr ? 0 : static_cast<const std::uint32_t*>(given_.bias)[output];
  }

  [[nodiscard]] code weight_of(index_t output, index_t input, index_t tap) const {
    const conv_geometry& g = spec_.geometry;
    const index_t window = ((output * layer_.inputs) + input) * g.taps();
    return static_cast<const code*>(given_.filter)[window + (g.flip ? g.taps() - 1 - tap : tap)];
  }

  // A sum goes through the window pixel by pixel. What the inputs' zero point adds to it is taken
  // off the bias.
  void pack_output(index_t output, std::byte* tile, index_t slot, index_t width) const {
    if (is_dead(output)) return;
    constexpr index_t run = tiles.run_terms;
    std::uint32_t bias = bias_of(output);
    for (index_t term = 0; term < spec_.geometry.taps() * layer_.inputs; ++term) {
      const code weight = weight_of(output, term % layer_.inputs, term / layer_.inputs);
      tile[(4 * width) + (((term / run * width) + slot) * run) + (term % run)] =
          static_cast<std::byte>(weight);
      bias -= static_cast<std::uint32_t>(weight * layer_.src_zero);
    }
    std::memcpy(tile + (4 * slot), &bias, 4);
  }

  // Depthwise tiles skip the padding, and so take the zero point off each input.
  void pack_channel(index_t channel, std::byte* tile, index_t slot) const {
    if (is_dead(channel)) return;
    const std::uint32_t bias = bias_of(channel);
    std::memcpy(tile + (4 * bias_place(slot, has_vectors<Isa>)), &bias, 4);
    for (index_t tap = 0; tap < layer_.terms; ++tap) {
      tile[((4 + tap) * tiles.depthwise_channels) + slot] =
          static_cast<std::byte>(weight_of(channel, 0, tap));
    }
  }

  const conv_spec& spec_;
  const layer& layer_;
  const stage_arrays& given_;
  std::byte* packed_;
};

template <class Isa, bool UsesFloats>
[[gnu::cold, gnu::noinline]] result<packed_weights> pack_layer(const conv_spec& spec,
                                                               const layer& own,
                                                               const stage_arrays& given,
                                                               std::span<std::byte> storage) {
  std::byte* const first = storage.data() + (-reinterpret_cast<std::uintptr_t>(storage.data()) % 4);
  const auto bytes = static_cast<std::size_t>(own.packed_bytes);
  if (std::ssize(storage) < first - storage.data() + own.packed_bytes)
    return status(errc::short_buffer);
  status error(check_stage_arrays(spec, packing_of(spec), given, {first, own.packed_bytes}));
  const auto scales = static_cast<std::size_t>(given.scales == nullptr ? 0 : spec.filter.outputs);
  if (error) spec.check_scales(spec, {given.scales, scales}, error);
  if (!error) return error;
  std::memset(first, 0, bytes);
  weights_packer<Isa, UsesFloats>(spec, own, given, first).pack();
  return packed_weights({first, bytes});
}

}  // namespace opkiln::detail::inline OPKILN_FLAGS::firmware
