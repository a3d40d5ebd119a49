// Integer helpers for sizes.
#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>

#include <ops/shape.hpp>

namespace opkiln::detail {

// For a >= 0 and b > 0.
constexpr index_t divide_up(index_t a, index_t b) { return (a + b - 1) / b; }
constexpr index_t round_up(index_t a, index_t b) { return divide_up(a, b) * b; }

// Unlike std::min and std::max these take mixed integer types, and by value.
constexpr index_t lesser(index_t a, index_t b) { return a < b ? a : b; }
constexpr index_t greater(index_t a, index_t b) { return a > b ? a : b; }
constexpr index_t bounded(index_t value, index_t low, index_t high) {
  return lesser(greater(value, low), high);
}

inline constexpr index_t cache_line = 64;

inline std::byte* align_to_cache_line(std::byte* address) {
  return address + (-reinterpret_cast<std::uintptr_t>(address) % cache_line);
}

// A non-negative size that remembers having overflowed, so that a formula needs one check.
class checked {
 public:
  // Far enough below the largest index_t that rounding up and scaling to bits cannot wrap.
  static constexpr index_t limit = std::numeric_limits<index_t>::max() / 16;

  constexpr checked(index_t value = 0) : value_(value < 0 || value > limit ? limit + 1 : value) {}

  [[nodiscard]] constexpr bool overflowed() const { return value_ > limit; }
  [[nodiscard]] constexpr index_t value() const { return value_; }

  friend constexpr checked operator+(checked a, checked b) { return a.value_ + b.value_; }
  friend constexpr checked operator*(checked a, checked b) {
    index_t product = 0;
    const bool wrapped = __builtin_mul_overflow(a.value_, b.value_, &product);
    return wrapped || a.overflowed() || b.overflowed() ? -1 : product;
  }
  [[nodiscard]] constexpr checked in_whole_cache_lines() const {
    return round_up(value_, cache_line);
  }

 private:
  index_t value_;
};

}  // namespace opkiln::detail
