// Splitting an index into coordinates. GPUs have no instruction that divides integers.
#pragma once

#include <bit>
#include <cstdint>
#include <type_traits>

#include <ops/backend/gpu/vocabulary.hpp>

namespace opkiln::detail::OPKILN_GPU {

// Divides any `Integer` that is not negative by one multiplication with a rounded-up reciprocal.
template <class Integer>
class basic_divider {
  using bits = std::conditional_t<sizeof(Integer) == 4, word, std::uint64_t>;
  __extension__ using wide = unsigned __int128;

 public:
  basic_divider(index_t divisor = 1)
      : divisor_(static_cast<Integer>(divisor)),
        shift_(static_cast<int>(std::bit_width(static_cast<bits>(divisor - 1)))),
        reciprocal_(static_cast<bits>((wide{1} << ((8 * sizeof(bits)) - 1 + shift_)) / divisor) +
                    1) {}

  [[nodiscard]] OPKILN_HOST_DEVICE Integer size() const { return divisor_; }

  [[nodiscard]] OPKILN_DEVICE Integer quotient(Integer value) const {
    return static_cast<Integer>(multiply_high(static_cast<bits>(value) * 2, reciprocal_) >> shift_);
  }
  // Gives the innermost coordinate, and leaves the others in `rest`.
  OPKILN_DEVICE Integer take(Integer& rest) const {
    const Integer whole = rest;
    rest = quotient(whole);
    return whole - (rest * divisor_);
  }

 private:
  Integer divisor_;
  int shift_;
  bits reciprocal_;
};

using divider = basic_divider<index_t>;
using tile_divider = basic_divider<int>;  // For indices inside a tile.

// The least power of two that is at least `count`, up to `most`.
inline int power_of_two_for(index_t count, int most) {
  return static_cast<int>(std::bit_ceil(static_cast<unsigned>(count < most ? count : most)));
}

}  // namespace opkiln::detail::OPKILN_GPU
