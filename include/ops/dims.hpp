// Arrays of any rank: their extents, and where their elements lie.
#pragma once

#include <cstddef>
#include <initializer_list>
#include <span>

#include <ops/detail/base/flags.hpp>
#include <ops/shape.hpp>

namespace opkiln {

/// One number for each axis, the outermost first: `{2, 3, 4}`. A scalar has `{}`.
class dims {
 public:
  /// With more, `size()` still counts them all, and every operator refuses the list.
  static constexpr int most_axes = 8;

  OPKILN_BY_FLAGS constexpr dims() = default;
  OPKILN_BY_FLAGS constexpr dims(std::initializer_list<index_t> numbers) {
    for (const index_t each : numbers) push_back(each);
  }
  OPKILN_BY_FLAGS constexpr explicit dims(std::span<const index_t> numbers) {
    for (const index_t each : numbers) push_back(each);
  }

  OPKILN_BY_FLAGS constexpr void push_back(index_t number) {
    if (size_ < most_axes) numbers_[size_] = number;
    ++size_;
  }

  [[nodiscard]] constexpr int size() const { return size_; }
  constexpr index_t operator[](int axis) const { return numbers_[axis]; }
  constexpr index_t& operator[](int axis) { return numbers_[axis]; }
  [[nodiscard]] constexpr const index_t* begin() const { return numbers_; }
  OPKILN_BY_FLAGS [[nodiscard]] constexpr const index_t* end() const {
    return numbers_ + (size_ < most_axes ? size_ : most_axes);
  }

  /// The product of the numbers of axes [first, last).
  OPKILN_BY_FLAGS [[nodiscard]] constexpr index_t elements(int first = 0,
                                                           int last = most_axes) const {
    std::size_t product = 1;  // Unsigned, so that absurd extents wrap and are refused by a plan.
    for (int i = first; i < last && i < size_; ++i)
      product *= static_cast<std::size_t>(numbers_[i]);
    return static_cast<index_t>(product);
  }

  OPKILN_BY_FLAGS friend constexpr bool operator==(const dims&, const dims&) = default;

 private:
  index_t numbers_[most_axes]{};
  int size_ = 0;
};

/// An array's extents and strides. `{2, 3, 4}` is one in C order, without gaps.
struct array_form {
  dims shape{};
  dims strides{};  ///< In elements, from the one whose indices are all 0. Empty without gaps.

  OPKILN_BY_FLAGS constexpr array_form() = default;
  OPKILN_BY_FLAGS constexpr array_form(std::initializer_list<index_t> extents) : shape(extents) {}
  OPKILN_BY_FLAGS constexpr array_form(const dims& extents) : shape(extents) {}

  /// The stride of an axis, also where `strides` is empty.
  OPKILN_BY_FLAGS [[nodiscard]] constexpr index_t stride(int axis) const {
    return strides.size() > 0 ? strides[axis] : shape.elements(axis + 1);
  }
};

/// A slice, a transpose or any other view. An input's strides may be negative or 0.
OPKILN_BY_FLAGS constexpr array_form with_strides(const dims& shape, const dims& strides) {
  array_form form(shape);
  form.strides = strides;
  return form;
}

}  // namespace opkiln
