// What <bit> and <limits> offer. Unoptimised, the standard library's functions stay out of line,
// and the linker may take them from a file that was built for a newer processor.
#pragma once

#include <cstddef>
#include <cstdint>

#include <ops/detail/base/flags.hpp>

namespace opkiln::detail::inline OPKILN_FLAGS {

inline constexpr float infinity = __builtin_inff();

template <class To, class From>
constexpr To bits_as(const From& value) {
  return __builtin_bit_cast(To, value);
}

// Of a value that is not zero.
constexpr int trailing_zeros(std::uint32_t value) {
  int zeros = 0;
  for (; value % 2 == 0; value /= 2) ++zeros;
  return zeros;
}

// The largest that is not above `value`, or 0.
constexpr std::ptrdiff_t power_of_two_within(std::ptrdiff_t value) {
  while ((value & (value - 1)) != 0) value &= value - 1;
  return value;
}

}  // namespace opkiln::detail::inline OPKILN_FLAGS
