// Storage for the 16-bit float types. No built-in type serves on every compiler.
#pragma once

#include <cstdint>

#include <ops/detail/base/bits.hpp>
#include <ops/detail/base/flags.hpp>
#include <ops/detail/base/host_device.hpp>

namespace opkiln {

/// IEEE binary16. Conversion from float rounds to nearest, ties to even.
struct float16 {
  std::uint16_t bits;

  float16() = default;
  OPKILN_BY_FLAGS constexpr explicit float16(float value) : bits(narrow(value)) {}

  OPKILN_BY_FLAGS constexpr explicit operator float() const {
    const std::uint32_t sign = (bits & 0x8000U) << 16;
    const std::uint32_t magnitude = bits & 0x7FFFU;
    if (magnitude >= 0x7C00U) return detail::bits_as<float>(sign | 0x7F800000U | (magnitude << 13));
    if (magnitude >= 0x0400U) return detail::bits_as<float>(sign | ((magnitude << 13) + rebias));
    const float subnormal = static_cast<float>(magnitude) * 0x1p-24F;
    return sign != 0 ? -subnormal : subnormal;
  }

 private:
  static constexpr std::uint32_t rebias = (127U - 15U) << 23;

  OPKILN_BY_FLAGS static constexpr std::uint16_t narrow(float value) {
    const auto all = detail::bits_as<std::uint32_t>(value);
    const std::uint32_t magnitude = all & 0x7FFFFFFFU;
    std::uint32_t half = 0;
    if (magnitude > 0x7F800000U) {
      half = 0x7E00U | ((magnitude >> 13) & 0x1FFU);  // NaN stays NaN, and turns quiet.
    } else if (magnitude >= 0x47800000U) {
      half = 0x7C00U;  // 65536 and above.
    } else if (magnitude >= 0x38800000U) {
      half = (magnitude - rebias + 0xFFFU + ((magnitude >> 13) & 1U)) >> 13;
    } else {
      // The last bit of 0.5 weighs 2^-24, so the addition itself rounds to a subnormal.
      half = detail::bits_as<std::uint32_t>(detail::bits_as<float>(magnitude) + 0.5F) & 0x7FFU;
    }
    return static_cast<std::uint16_t>(((all >> 16) & 0x8000U) | half);
  }
};

namespace detail {

OPKILN_BY_FLAGS OPKILN_HOST_DEVICE constexpr std::uint16_t bfloat16_bits(std::uint32_t all) {
  const bool nan = (all & 0x7FFFFFFFU) > 0x7F800000U;
  return static_cast<std::uint16_t>((nan ? all | 0x400000U : all + 0x7FFFU + ((all >> 16) & 1U)) >>
                                    16);
}

}  // namespace detail

/// The upper half of a float. Conversion from float rounds to nearest, ties to even.
struct bfloat16 {
  std::uint16_t bits;

  bfloat16() = default;
  OPKILN_BY_FLAGS constexpr explicit bfloat16(float value)
      : bits(detail::bfloat16_bits(detail::bits_as<std::uint32_t>(value))) {}

  OPKILN_BY_FLAGS constexpr explicit operator float() const {
    return detail::bits_as<float>(static_cast<std::uint32_t>(bits) << 16);
  }
};

}  // namespace opkiln
