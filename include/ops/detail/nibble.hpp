// 4-bit codes, two to a byte, the even offset in the low nibble.
#pragma once

#include <cstddef>
#include <cstdint>

#include <ops/shape.hpp>

namespace opkiln::detail {

// Without its sign.
OPKILN_BY_FLAGS inline std::uint8_t read_nibble(const std::byte* codes, index_t offset) {
  return static_cast<std::uint8_t>(codes[offset / 2] >> (offset % 2 * 4)) & 0xF;
}

OPKILN_BY_FLAGS inline void write_nibble(std::byte* codes, index_t offset, std::int32_t code) {
  const index_t shift = offset % 2 * 4;
  codes[offset / 2] = (codes[offset / 2] & ~(std::byte{0xF} << shift)) |
                      (static_cast<std::byte>(code & 0xF) << shift);
}

}  // namespace opkiln::detail
