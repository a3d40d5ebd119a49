// Stand-ins for a trained model's weights and a sensor's data, the same on every machine.
#pragma once

#include <cstdint>
#include <span>

namespace block {

constexpr void fill_with_noise(std::span<std::int8_t> codes, std::uint32_t seed) {
  for (std::int8_t& code : codes) {
    seed = (seed * 1664525U) + 1013904223U;
    code = static_cast<std::int8_t>(seed >> 24);
  }
}

template <class Layer>
constexpr Layer noisy_layer(std::uint32_t seed) {
  Layer made{};
  fill_with_noise(made.filter, seed);
  for (std::size_t c = 0; c < made.bias.size(); ++c) {
    made.bias[c] = (made.filter[c] * 50) + 9000;
    made.scales[c] = 0.002F + (0.0003F * static_cast<float>(c));
  }
  return made;
}

}  // namespace block
