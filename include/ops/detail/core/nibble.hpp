// 4-bit codes, two to a byte, the even offset in the low nibble.
#pragma once

#include <cstddef>
#include <cstdint>

#include <ops/shape.hpp>

namespace opkiln::detail::inline OPKILN_FLAGS {

// Without its sign.
inline std::uint8_t read_nibble(const std::byte* codes, index_t offset) {
  return (static_cast<std::uint8_t>(codes[offset / 2]) >> (offset % 2 * 4)) & 0xF;
}

inline void write_nibble(std::byte* codes, index_t offset, std::int32_t code) {
  const index_t shift = offset % 2 * 4;
  const int kept = static_cast<int>(codes[offset / 2]) & ~(0xF << shift);
  codes[offset / 2] = static_cast<std::byte>(kept | ((code & 0xF) << shift));
}

}  // namespace opkiln::detail::inline OPKILN_FLAGS
