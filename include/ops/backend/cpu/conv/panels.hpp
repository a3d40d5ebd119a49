// Cutting output channels into panels: the vectors that a matrix tile holds side by side.
#pragma once

#include <ops/backend/cpu/isa/traits.hpp>
#include <ops/detail/core/integer.hpp>

namespace opkiln::detail::inline OPKILN_FLAGS {

// Panels differ by one vector at most, and the last is among the widest.
struct panel_split {
  index_t vectors;
  index_t count;

  constexpr panel_split(index_t channels, int lanes, int widest)
      : vectors(divide_up(channels, lanes)), count(divide_up(vectors, widest)) {}

  [[nodiscard]] constexpr interval operator[](index_t panel) const {
    return {panel * vectors / count, (panel + 1) * vectors / count};
  }
  [[nodiscard]] constexpr index_t narrowest() const { return vectors / count; }
  [[nodiscard]] constexpr index_t widest() const { return divide_up(vectors, count); }
};

}  // namespace opkiln::detail::inline OPKILN_FLAGS
