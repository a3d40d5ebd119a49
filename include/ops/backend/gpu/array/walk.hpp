// Arrays of any rank on the device: finding their cells, and the values of their elements.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include <ops/backend/gpu/divider.hpp>
#include <ops/backend/gpu/launch.hpp>
#include <ops/backend/gpu/vector.hpp>
#include <ops/detail/array/kernel.hpp>
#include <ops/detail/array/walk.hpp>
#include <ops/functions.hpp>

namespace opkiln::detail::OPKILN_GPU {

// Steps and offsets count bytes.
template <int Arrays>
class device_walk {
 public:
  // Without the axes whose bits are in `skipped`.
  explicit device_walk(walk_ref walk, unsigned skipped = 0) {
    for (int axis = 0; axis < walk.rank; ++axis) {
      if (((skipped >> axis) & 1) != 0) continue;
      extents_[rank_] = walk.extent(axis);
      for (int i = 0; i < Arrays; ++i) steps_[rank_][i] = walk.step(axis, i);
      cells_ *= walk.extent(axis);
      ++rank_;
    }
  }

  [[nodiscard]] OPKILN_HOST_DEVICE index_t cells() const { return cells_; }

  [[nodiscard]] OPKILN_DEVICE lanes<index_t, Arrays> offsets_of(index_t cell) const {
    lanes<index_t, Arrays> offsets{};
    OPKILN_ROLLED
    for (int axis = 0; axis < rank_; ++axis) {
      const index_t at = axis + 1 < rank_ ? extents_[axis].take(cell) : cell;
      OPKILN_UNROLL
      for (int i = 0; i < Arrays; ++i) offsets[i] += at * steps_[axis][i];
    }
    return offsets;
  }

 private:
  int rank_ = 0;
  index_t cells_ = 1;
  divider extents_[most_axes];
  index_t steps_[most_axes][Arrays]{};
};

// A truth value is any byte.
template <class Dtype>
using stored_as =
    std::conditional_t<std::is_same_v<Dtype, boolean>, std::uint8_t, storage_t<Dtype>>;

template <class Element>
OPKILN_DEVICE Element* element_at(std::byte* array, index_t offset) {
  return reinterpret_cast<Element*>(array + offset);
}

template <class Dtype>
OPKILN_DEVICE lane_element<Dtype> value_of(stored_as<Dtype> stored) {
  if constexpr (is_float_dtype<Dtype>) {
    return widen(stored);
  } else {
    return static_cast<lane_element<Dtype>>(stored);
  }
}

// Of a function's result.
template <class Dtype, class Value>
OPKILN_DEVICE stored_as<Dtype> stored_result(const Value& value) {
  if constexpr (is_float_dtype<Dtype>) {
    return narrowed<stored_as<Dtype>>(as_result<Dtype>(value));
  } else {
    return static_cast<stored_as<Dtype>>(as_result<Dtype>(value));
  }
}

}  // namespace opkiln::detail::OPKILN_GPU
