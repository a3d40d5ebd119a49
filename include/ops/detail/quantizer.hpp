// Validation of scales and zero points.
#pragma once

#include <bit>
#include <cstdint>

#include <ops/dtype.hpp>
#include <ops/quantization.hpp>
#include <ops/status.hpp>

namespace opkiln::detail {

// Null for a usable scale. Reads the bits, so that it needs no FPU and survives -ffast-math.
constexpr const char* scale_fault(float scale) {
  const auto bits = std::bit_cast<std::uint32_t>(scale);
  const std::uint32_t magnitude = bits & 0x7FFFFFFFU;
  if (magnitude == 0) return "zero";
  if (magnitude > 0x7F800000U) return "NaN";
  if (magnitude == 0x7F800000U) return "infinite";
  return bits != magnitude ? "negative" : nullptr;
}

constexpr bool is_finite(float value) {
  return (std::bit_cast<std::uint32_t>(value) & 0x7FFFFFFFU) < 0x7F800000U;
}

constexpr bool is_left_out(float scale) { return std::bit_cast<std::uint32_t>(scale) == 0; }

inline status check_scale(const char* name, float scale) {
  const char* const fault = scale_fault(scale);
  if (fault == nullptr) return {};
  return {
      errc::invalid_problem, "{}: the scale is {}, but must be positive and finite", {name, fault}};
}

inline status check_zero_point(const char* name, std::int32_t zero_point, dtype type) {
  const std::int32_t lowest = type.bits() == 32 ? 0 : type.lowest();
  const std::int32_t highest = type.bits() == 32 ? 0 : type.highest();
  if (zero_point >= lowest && zero_point <= highest) return {};
  return {errc::invalid_problem,
          "{}: the zero point is {}, but for {} it must be in [{}, {}]",
          {name, zero_point, type.name(), lowest, highest}};
}

inline status check_quantizer(const char* name, const quantizer& given, dtype type) {
  if (auto scale = check_scale(name, given.scale); !scale) return scale;
  return check_zero_point(name, given.zero_point, type);
}

}  // namespace opkiln::detail
