// Validation of scales and zero points.
#pragma once

#include <cstdint>

#include <ops/detail/base/bits.hpp>
#include <ops/dtype.hpp>
#include <ops/quantization.hpp>
#include <ops/status.hpp>

namespace opkiln::detail::inline OPKILN_FLAGS {

// Null for a usable scale. Reads the bits, so that it needs no FPU and survives -ffast-math.
constexpr const char* scale_fault(float scale) {
  const auto bits = bits_as<std::uint32_t>(scale);
  const std::uint32_t magnitude = bits & 0x7FFFFFFFU;
  if (magnitude == 0) return "zero";
  if (magnitude > 0x7F800000U) return "NaN";
  if (magnitude == 0x7F800000U) return "infinite";
  return bits != magnitude ? "negative" : nullptr;
}

constexpr bool is_finite(float value) {
  return (bits_as<std::uint32_t>(value) & 0x7FFFFFFFU) < 0x7F800000U;
}

// low <= high, and neither is NaN.
constexpr bool are_ordered(float low, float high) {
  constexpr std::int32_t infinite = 0x7F800000;
  const auto rank = [](float value) {
    const auto bits = bits_as<std::int32_t>(value);
    return bits < 0 ? -(bits & 0x7FFFFFFF) : bits;
  };
  return -infinite <= rank(low) && rank(low) <= rank(high) && rank(high) <= infinite;
}

constexpr bool is_left_out(float scale) { return bits_as<std::uint32_t>(scale) == 0; }

constexpr bool check_zero_point(const char* name, std::int32_t zero_point, dtype type,
                                status& error) {
  const std::int32_t lowest = type.bits() == 32 ? 0 : type.lowest();
  const std::int32_t highest = type.bits() == 32 ? 0 : type.highest();
  return (zero_point >= lowest && zero_point <= highest) ||
         refuse(error, errc::invalid_problem,
                "{}: the zero point is {}, but for {} it must be in [{}, {}]", name, zero_point,
                type.name(), lowest, highest);
}

[[gnu::cold, gnu::noinline]] constexpr bool check_quantizer(const char* name, quantizer given,
                                                            dtype type, status& error) {
  if (const char* const fault = scale_fault(given.scale)) {
    return refuse(error, errc::invalid_problem,
                  "{}: the scale is {}, but must be positive and finite", name, fault);
  }
  return check_zero_point(name, given.zero_point, type, error);
}

}  // namespace opkiln::detail::inline OPKILN_FLAGS
