// How wide an access some addresses and distances allow.
#pragma once

#include <cstdint>
#include <initializer_list>

#include <ops/shape.hpp>

namespace opkiln::detail {

// The largest power of two that divides them all. The first is the most that is of use.
constexpr index_t common_power_of_two(std::initializer_list<index_t> values) {
  index_t all = 0;
  for (const index_t each : values) all |= each;
  return all & -all;
}

// The low bits of an address, counted in elements.
inline index_t phase_of(const void* address, index_t element_bytes = 1) {
  return static_cast<index_t>(reinterpret_cast<std::uintptr_t>(address) % 4096) / element_bytes;
}

}  // namespace opkiln::detail
