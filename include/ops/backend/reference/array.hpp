// Reading, writing and visiting the elements of arrays of any rank.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include <ops/backend/reference/element.hpp>
#include <ops/detail/array/kernel.hpp>
#include <ops/detail/array/walk.hpp>
#include <ops/expression.hpp>

namespace opkiln::detail::inline OPKILN_FLAGS::oracle {

template <class Dtype>
lane_element<Dtype> read_element(const std::byte* from, index_t index = 0) {
  using stored = std::conditional_t<std::is_same_v<Dtype, boolean>, std::uint8_t, storage_t<Dtype>>;
  return static_cast<lane_element<Dtype>>(reinterpret_cast<const stored*>(from)[index]);
}

template <class Dtype, class Value>
void write_element(Value value, std::byte* to, index_t index = 0) {
  reinterpret_cast<storage_t<Dtype>*>(to)[index] =
      static_cast<storage_t<Dtype>>(static_cast<lane_element<Dtype>>(value));
}

// Calls `visit` with each array's address of each cell.
template <std::size_t Arrays, class Visit>
void for_each_cell(const array_walk<Arrays>& walk, std::byte* const* data, const Visit& visit) {
  for (index_t cell = 0; cell < walk.ref().cells(); ++cell) {
    index_t offsets[Arrays]{};
    walk.ref().locate(cell, 0, offsets);
    std::byte* places[Arrays];
    for (std::size_t i = 0; i < Arrays; ++i) places[i] = data[i] + offsets[i];
    visit(places);
  }
}

}  // namespace opkiln::detail::inline OPKILN_FLAGS::oracle
