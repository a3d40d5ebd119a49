// Integer helpers for sizes.
#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <type_traits>

#include <ops/detail/base/flags.hpp>
#include <ops/detail/base/host_device.hpp>
#include <ops/shape.hpp>

namespace opkiln::detail {

// The integers [first, last).
struct interval {
  index_t first = 0;
  index_t last = 0;

  OPKILN_BY_FLAGS [[nodiscard]] constexpr index_t size() const { return last - first; }
  OPKILN_BY_FLAGS [[nodiscard]] constexpr bool contains(index_t i) const {
    return first <= i && i < last;
  }
  OPKILN_BY_FLAGS friend constexpr bool operator==(const interval&, const interval&) = default;
};

inline namespace OPKILN_FLAGS {

// For a >= 0 and b > 0.
OPKILN_HOST_DEVICE constexpr index_t divide_up(index_t a, index_t b) { return (a + b - 1) / b; }
OPKILN_HOST_DEVICE constexpr index_t round_up(index_t a, index_t b) { return divide_up(a, b) * b; }

// Unlike std::min and std::max these take mixed integer types, and by value.
OPKILN_HOST_DEVICE constexpr index_t lesser(index_t a, index_t b) { return a < b ? a : b; }
OPKILN_HOST_DEVICE constexpr index_t greater(index_t a, index_t b) { return a > b ? a : b; }
OPKILN_HOST_DEVICE constexpr index_t bounded(index_t value, index_t low, index_t high) {
  return lesser(greater(value, low), high);
}

// For any a, and b > 0.
constexpr index_t floor_divide(index_t a, index_t b) { return (a < 0 ? a - b + 1 : a) / b; }
constexpr index_t ceil_divide(index_t a, index_t b) { return -floor_divide(-a, b); }

// For a >= 0 and b >= 0.
constexpr index_t common_divisor(index_t a, index_t b) {
  while (b != 0) {
    const index_t rest = a % b;
    a = b;
    b = rest;
  }
  return a;
}

// Tells the compiler which way a branch mostly goes.
[[gnu::always_inline]] inline bool rarely(bool condition) {
  return __builtin_expect(static_cast<long>(condition), 0) != 0;
}

// Those i in [0, count) for which `origin + i * step` lies in [0, extent).
constexpr interval steps_inside(index_t origin, index_t step, index_t count, index_t extent) {
  const index_t first = origin < 0 ? lesser(divide_up(-origin, step), count) : 0;
  if (origin + ((count - 1) * step) < extent) return {first, count};
  return {first, bounded(ceil_divide(extent - origin, step), first, count)};
}

// The length of the fewest equal parts, of at most about `most`, that cover `whole`.
constexpr index_t even_share(index_t whole, index_t most) {
  return divide_up(whole, divide_up(whole, greater(most, 1)));
}

template <int Bytes>
using unsigned_of =
    std::conditional_t<Bytes <= 2, std::conditional_t<Bytes == 1, std::uint8_t, std::uint16_t>,
                       std::conditional_t<Bytes == 4, std::uint32_t, std::uint64_t>>;

OPKILN_HOST_DEVICE constexpr std::uint32_t in_each_byte(std::int32_t byte) {
  return static_cast<std::uint8_t>(byte) * 0x01010101U;
}

inline constexpr index_t cache_line = 64;

inline std::byte* align_to_cache_line(std::byte* address) {
  return address + (-reinterpret_cast<std::uintptr_t>(address) % cache_line);
}

// For factors that are not negative. nvcc cannot evaluate the built-in.
template <class Integer>
[[gnu::always_inline]] constexpr bool product_wraps(Integer a, Integer b, Integer& product) {
  if (!std::is_constant_evaluated()) return __builtin_mul_overflow(a, b, &product);
  if (b != 0 && a > std::numeric_limits<Integer>::max() / b) return true;
  product = a * b;
  return false;
}

}  // namespace OPKILN_FLAGS

// A non-negative size that remembers having overflowed, so that a formula needs one check.
class checked {
 public:
  // Far enough below the largest index_t that rounding up and scaling to bits cannot wrap.
  static constexpr index_t limit = std::numeric_limits<index_t>::max() / 16;

  OPKILN_BY_FLAGS constexpr checked(index_t value = 0)
      : value_(static_cast<std::size_t>(value) > limit ? limit + 1 : value) {}

  OPKILN_BY_FLAGS [[nodiscard]] constexpr bool overflowed() const { return value_ > limit; }
  [[nodiscard]] constexpr index_t value() const { return value_; }

  OPKILN_BY_FLAGS friend constexpr checked operator+(checked a, checked b) {
    return a.value_ + b.value_;
  }
  OPKILN_BY_FLAGS friend constexpr checked operator*(checked a, checked b) {
    index_t product = 0;
    const bool wrapped = product_wraps(a.value_, b.value_, product);
    return wrapped || a.overflowed() || b.overflowed() ? -1 : product;
  }
  OPKILN_BY_FLAGS [[nodiscard]] constexpr checked in_whole_cache_lines() const {
    return (value_ + cache_line - 1) & -cache_line;
  }

 private:
  index_t value_;
};

}  // namespace opkiln::detail
