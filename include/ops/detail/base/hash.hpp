// FNV-1a: identities for names, and fingerprints for packed weights.
#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>

#include <ops/detail/base/flags.hpp>

namespace opkiln::detail {

inline constexpr std::uint32_t hash_basis = 2166136261U;
inline constexpr std::uint32_t hash_prime = 16777619U;

OPKILN_BY_FLAGS constexpr std::uint32_t hash_name(const char* name) {
  std::uint32_t hash = hash_basis;
  for (; *name != '\0'; ++name) hash = (hash ^ static_cast<unsigned char>(*name)) * hash_prime;
  return hash;
}

OPKILN_BY_FLAGS constexpr std::uint32_t hash_numbers(
    std::initializer_list<std::ptrdiff_t> numbers) {
  std::uint32_t hash = hash_basis;
  for (const std::int64_t number : numbers) {
    hash = (hash ^ static_cast<std::uint32_t>(number + ((number >> 32) * hash_prime))) * hash_prime;
    hash ^= hash >> 15;  // Whole words go in at once, so their high bits must be brought down.
  }
  return hash;
}

}  // namespace opkiln::detail
