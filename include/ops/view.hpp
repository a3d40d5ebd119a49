// Views of activations. They own nothing, and are checked when a plan runs.
#pragma once

#include <cstddef>
#include <type_traits>

#include <ops/backend.hpp>
#include <ops/dtype.hpp>
#include <ops/layout.hpp>
#include <ops/shape.hpp>

namespace opkiln {

/// A tensor whose dtype, layout and memory space are part of its type. `view<const f32, nchw>`
/// is read-only. In a blocked layout the memory includes the padding lanes of the last block.
template <class Dtype, class Layout, memory Space = memory::host>
class view {
  static_assert(dtype_tag<std::remove_const_t<Dtype>>,
                "opkiln: a view's first argument is a dtype, such as ops::f32 or const ops::u8");
  static_assert(layout_tag<Layout>,
                "opkiln: a view's second argument is a layout, such as ops::nchw or ops::nhwc");

 public:
  using element = storage_t<Dtype>;

  OPKILN_BY_FLAGS constexpr view() = default;
  /// A tensor without gaps.
  OPKILN_BY_FLAGS constexpr view(element* data, const opkiln::shape& size)
      : data_(data),
        shape_(size),
        strides_(layout(Layout{}).dense_strides(size, Dtype::info.bits)) {}
  /// A tensor with padded rows.
  OPKILN_BY_FLAGS constexpr view(element* data, const opkiln::shape& size, row_stride row)
      : view(data, size, layout(Layout{}).padded_strides(size, row, Dtype::info.bits)) {}
  /// A tensor with any gaps.
  OPKILN_BY_FLAGS constexpr view(element* data, const opkiln::shape& size,
                                 const opkiln::strides& steps)
      : data_(data), shape_(size), strides_(steps) {}
  template <class Writable>
    requires std::is_same_v<const Writable, Dtype>
  OPKILN_BY_FLAGS constexpr view(const view<Writable, Layout, Space>& other)
      : view(other.data(), other.shape(), other.strides()) {}

  /// How many `element`s a tensor of this shape needs when it has no gaps.
  OPKILN_BY_FLAGS [[nodiscard]] static constexpr std::size_t storage_size(
      const opkiln::shape& size) {
    return layout(Layout{}).dense_elements(size, Dtype::info.bits) / per_storage;
  }

  [[nodiscard]] constexpr element* data() const { return data_; }
  [[nodiscard]] constexpr const opkiln::shape& shape() const { return shape_; }
  [[nodiscard]] constexpr const opkiln::strides& strides() const { return strides_; }

  /// Distance in elements from `data()` to a logical element.
  OPKILN_BY_FLAGS [[nodiscard]] constexpr index_t offset(index_t n, index_t c, index_t y,
                                                         index_t x) const {
    constexpr index_t block = Layout::info.block;
    return (n * strides_.batch) + (c / block * strides_.plane) + (y * strides_.row) +
           (x * strides_.pixel) + (c % block);
  }

  OPKILN_BY_FLAGS constexpr element& operator()(index_t n, index_t c, index_t y, index_t x) const
    requires(Dtype::info.bits >= 8)
  {
    return data_[offset(n, c, y, x)];
  }

  /// The part of `size` that starts at `origin`, sharing this view's memory. If it reaches outside
  /// this view or splits a channel block or a byte, it has no data and every operator refuses it.
  OPKILN_BY_FLAGS [[nodiscard]] constexpr view slice(const opkiln::shape& origin,
                                                     const opkiln::shape& size) const {
    constexpr index_t block = Layout::info.block;
    const auto fits = [](index_t first, index_t count, index_t extent) {
      return first >= 0 && count >= 0 && first <= extent && count <= extent - first;
    };
    const bool inside = fits(origin.n, size.n, shape_.n) && fits(origin.c, size.c, shape_.c) &&
                        fits(origin.h, size.h, shape_.h) && fits(origin.w, size.w, shape_.w);
    if (!inside || data_ == nullptr) return {nullptr, size, strides_};
    const bool whole_blocks =
        origin.c % block == 0 && (size.c % block == 0 || origin.c + size.c == shape_.c);
    const index_t first = offset(origin.n, origin.c, origin.h, origin.w);
    if (!whole_blocks || first % per_storage != 0) return {nullptr, size, strides_};
    return {data_ + (first / per_storage), size, strides_};
  }

 private:
  static constexpr int per_storage = Dtype::info.bits == 4 ? 2 : 1;

  element* data_ = nullptr;
  opkiln::shape shape_{};
  opkiln::strides strides_{};
};

/// A tensor whose dtype, layout and memory space are run-time values. Use the two aliases below.
template <class Void>
struct basic_any_view {
  Void* data = nullptr;
  opkiln::dtype dtype{};
  opkiln::layout layout{};
  opkiln::shape shape{};
  opkiln::strides strides{};
  memory space = memory::host;

  OPKILN_BY_FLAGS constexpr basic_any_view() = default;
  /// A host tensor without gaps.
  OPKILN_BY_FLAGS constexpr basic_any_view(Void* first, opkiln::dtype type, opkiln::layout order,
                                           const opkiln::shape& size)
      : data(first),
        dtype(type),
        layout(order),
        shape(size),
        strides(order.dense_strides(size, type.bits())) {}
  OPKILN_BY_FLAGS constexpr basic_any_view(Void* first, opkiln::dtype type, opkiln::layout order,
                                           const opkiln::shape& size, const opkiln::strides& steps,
                                           memory where = memory::host)
      : data(first), dtype(type), layout(order), shape(size), strides(steps), space(where) {}
  template <class Dtype, class Layout, memory Space>
    requires std::is_convertible_v<storage_t<Dtype>*, Void*>
  OPKILN_BY_FLAGS constexpr basic_any_view(const view<Dtype, Layout, Space>& typed)
      : basic_any_view(typed.data(), Dtype{}, Layout{}, typed.shape(), typed.strides(), Space) {}
  template <class Writable>
    requires std::is_same_v<const Writable, Void>
  OPKILN_BY_FLAGS constexpr basic_any_view(const basic_any_view<Writable>& other)
      : basic_any_view(other.data, other.dtype, other.layout, other.shape, other.strides,
                       other.space) {}
};

/// Writable, and read-only.
using any_view = basic_any_view<void>;
using any_const_view = basic_any_view<const void>;

}  // namespace opkiln
