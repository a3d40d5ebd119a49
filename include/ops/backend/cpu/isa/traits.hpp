// What packing depends on in each instruction set. It names no intrinsic, so that a program on any
// processor can pack for any other.
#pragma once

#include <ops/backend.hpp>
#include <ops/dtype.hpp>
#include <ops/shape.hpp>

namespace opkiln::detail::inline OPKILN_FLAGS {

struct isa_traits {
  int lanes;  // Of 32 bits.
  int registers;
  bool has_quads = false;        // A product of four 8-bit terms in a lane.
  bool has_fused_pairs = false;  // A product of two 16-bit terms that adds to its sum by itself.
  bool has_signed_quads = false;
};

template <class Isa>
inline constexpr isa_traits traits_of{4, 16};
template <>
inline constexpr isa_traits traits_of<isa::avx512_vnni>{16, 32, true, true};
template <>
inline constexpr isa_traits traits_of<isa::avx512>{16, 32};
template <>
inline constexpr isa_traits traits_of<isa::avx_vnni>{8, 16, true, true};
template <>
inline constexpr isa_traits traits_of<isa::avx2>{8, 16};
template <>
inline constexpr isa_traits traits_of<isa::neon_dot>{4, 32, true, false, true};
template <>
inline constexpr isa_traits traits_of<isa::neon>{4, 32};

// How an instruction set multiplies one dtype of weights.
struct product_form {
  int lanes;
  int registers;
  int depth;        // Terms of a sum in one lane.
  int temporaries;  // Registers that a product takes besides its operands.
  bool takes_signed_codes;

  [[nodiscard]] constexpr index_t vector_bytes() const { return 4 * index_t{lanes}; }
  // Words in one turn of a tile's loop.
  [[nodiscard]] constexpr int turn_words() const { return depth == 4 ? 4 : 2; }
  // Vectors of outputs in a tile. A spare register leaves 16 no room for a third, and over windows
  // floats too need one: without it, GCC keeps a sum on the stack. Codes are stored four pixels at
  // a time, which the tiles of a third vector are too low for.
  [[nodiscard]] constexpr int widest_panel(bool over_windows = false) const {
    return registers >= 32 ? 4 : depth > 1 || over_windows ? 2 : 3;
  }
  friend constexpr bool operator==(const product_form&, const product_form&) = default;
};

constexpr product_form form_on(const isa_traits& set, dtype weights) {
  if (weights.is_float()) return {set.lanes, set.registers, 1, 0, false};
  // Less its zero point, an unsigned weight has nine bits.
  if (set.has_quads && weights.lowest() < 0)
    return {set.lanes, set.registers, 4, 0, set.has_signed_quads};
  return {set.lanes, set.registers, 2, set.has_fused_pairs ? 0 : 1, false};
}

template <class Target, class Config>
inline constexpr product_form form_for =
    form_on(traits_of<typename Target::isa>, typename Config::weights{});

}  // namespace opkiln::detail::inline OPKILN_FLAGS
