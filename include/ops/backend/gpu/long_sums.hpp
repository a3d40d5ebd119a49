// Float sums whose error does not grow with their length. A kernel either adds its terms in blocks
// and carries each block into a total, or is chosen only for sums of a bounded length.
#pragma once

#include <ops/backend/gpu/vocabulary.hpp>

namespace opkiln::detail::OPKILN_GPU {

inline constexpr int terms_per_block = 128;
// The most terms for a kernel that has no registers for totals, and for a vendor's library.
inline constexpr index_t longest_plain_sum = 4096;

// Adds a block's sum to the total. What the rounding drops stays in `block` and starts the next
// one (compensated summation), so the whole sum is always `total + block`.
OPKILN_DEVICE void carry_block(float& total, float& block) {
  constexpr float largest = 0x1.FFFFFEp127F;
  const float raised = total + block;
  const float dropped = block - (raised - total);
  total = raised;
  // After an infinite total it is infinite or NaN, and would turn that total into NaN.
  block = dropped >= -largest && dropped <= largest ? dropped : 0;
}

// Adds the values of the lanes that differ only in the bits from `least` up to `group`.
OPKILN_DEVICE float sum_of_lanes(float value, int least, int group) {
  for (int mask = least; mask < group; mask *= 2) value += shuffle_xor(value, mask);
  return value;
}

// For a kernel that waits for memory, and so has time to carry after every term.
struct running_sum {
  float total = 0;
  float dropped = 0;

  OPKILN_DEVICE void add(float term) {
    dropped += term;
    carry_block(total, dropped);
  }
  [[nodiscard]] OPKILN_DEVICE float value() const { return total + dropped; }
};

}  // namespace opkiln::detail::OPKILN_GPU
