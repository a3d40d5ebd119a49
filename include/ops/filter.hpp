// Filters of convolutions: their shapes, their orders in memory, and views of them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <type_traits>

#include <ops/backend.hpp>
#include <ops/detail/base/flags.hpp>
#include <ops/detail/base/host_device.hpp>
#include <ops/dtype.hpp>
#include <ops/shape.hpp>

namespace opkiln {

/// Logical extents of a filter. A plan's `filter_shape()` gives the one that it needs.
struct filter_shape {
  index_t outputs = 0;  ///< Output channels of all groups together.
  index_t inputs = 0;   ///< Input channels of one group: 1 for a depthwise filter.
  index_t h = 1;
  index_t w = 1;
  size2 positions = 1;  ///< The local layer's output height and width. 1 for the others.

  OPKILN_BY_FLAGS friend constexpr bool operator==(const filter_shape&,
                                                   const filter_shape&) = default;
};

/// The order of a filter's elements. Any of them goes with any layout of activations.
/// Blocked formats pad `outputs` and `inputs` to whole blocks.
enum class filter_format : std::uint8_t {
  oihw = 0,      ///< PyTorch, ONNX, MegDNN's NCHW.
  ohwi = 1,      ///< TensorFlow Lite, MegDNN's NHWC.
  hwio = 2,      ///< TensorFlow; TensorFlow Lite's depthwise filters.
  oihw4o = 3,    ///< (O/4, I, H, W, 4): MegDNN's channel-wise NCHW44, NCHW44_DOT and NHWCD4.
  oihw8o = 4,    ///< (O/8, I, H, W, 8): MegDNN's channel-wise NCHW88.
  oihw4i4o = 5,  ///< (O/4, I/4, H, W, 4 inputs, 4 outputs): MegDNN's NCHW44 and MK4.
  oihw4o4i = 6,  ///< (O/4, I/4, H, W, 4 outputs, 4 inputs): MegDNN's NCHW44_DOT and MK4_DOT.
  oihw8i8o = 7,  ///< (O/8, I/8, H, W, 8 inputs, 8 outputs): MegDNN's NCHW88 and MK8.
  local = 8,     ///< (groups, positions.h, positions.w, I, H, W, O/groups): the local layer's.
};

namespace detail {

// The position of weight (o, i, y, x), for every format but `local`.
template <class Index>
class basic_filter_indexer {
 public:
  OPKILN_BY_FLAGS constexpr basic_filter_indexer() = default;

  // Unsigned, so that an absurd shape wraps here and is refused where the filter is checked.
  OPKILN_BY_FLAGS constexpr basic_filter_indexer(const filter_shape& size, filter_format format) {
    using enum filter_format;
    const bool outputs_outside = format == oihw4o4i;
    input_shift_ = format == oihw8i8o ? 3 : (format == oihw4i4o || outputs_outside) ? 2 : 0;
    output_shift_ = format == oihw8o ? 3 : format == oihw4o ? 2 : input_shift_;
    output_lane_ = outputs_outside ? 4 : 1;
    input_lane_ = outputs_outside ? 1 : 1 << output_shift_;

    elements_ = std::size_t{1} << (input_shift_ + output_shift_);
    const auto place = [&](Index& step, index_t extent, int shift) {
      step = static_cast<Index>(elements_);
      elements_ *= (static_cast<std::size_t>(extent) + (std::size_t{1} << shift) - 1) >> shift;
    };
    const bool inputs_inside = format == ohwi || format == hwio;
    if (format == hwio) place(output_, size.outputs, 0);
    if (inputs_inside) place(input_, size.inputs, 0);
    place(column_, size.w, 0);
    place(row_, size.h, 0);
    if (!inputs_inside) place(input_, size.inputs, input_shift_);
    if (format != hwio) place(output_, size.outputs, output_shift_);
    elements_ *=
        static_cast<std::size_t>(size.positions.h) * static_cast<std::size_t>(size.positions.w);
  }

  template <class Other>
  OPKILN_BY_FLAGS constexpr explicit basic_filter_indexer(const basic_filter_indexer<Other>& other)
      : output_(static_cast<Index>(other.output_)),
        input_(static_cast<Index>(other.input_)),
        row_(static_cast<Index>(other.row_)),
        column_(static_cast<Index>(other.column_)),
        elements_(static_cast<std::make_unsigned_t<Index>>(other.elements_)),
        output_shift_(other.output_shift_),
        input_shift_(other.input_shift_),
        output_lane_(other.output_lane_),
        input_lane_(other.input_lane_) {}

  [[nodiscard]] constexpr std::size_t elements() const { return elements_; }

  // The step from output to output where the inputs of each are adjacent, or else 0.
  OPKILN_BY_FLAGS [[nodiscard]] constexpr index_t row_of_adjacent_inputs() const {
    return output_shift_ == 0 && input_ == 1 ? output_ : 0;
  }

  OPKILN_BY_FLAGS OPKILN_HOST_DEVICE constexpr index_t operator()(index_t o, index_t i, index_t y,
                                                                  index_t x) const {
    return ((o >> output_shift_) * output_) + ((o & ((1 << output_shift_) - 1)) * output_lane_) +
           ((i >> input_shift_) * input_) + ((i & ((1 << input_shift_) - 1)) * input_lane_) +
           (y * row_) + (x * column_);
  }

 private:
  template <class Other>
  friend class basic_filter_indexer;

  Index output_ = 0;
  Index input_ = 0;
  Index row_ = 0;
  Index column_ = 0;
  std::make_unsigned_t<Index> elements_ = 0;
  int output_shift_ = 0;
  int input_shift_ = 0;
  int output_lane_ = 0;
  int input_lane_ = 0;
};

using filter_indexer = basic_filter_indexer<index_t>;

}  // namespace detail

/// How many elements a filter takes, the padding of a blocked format included.
OPKILN_BY_FLAGS constexpr std::size_t filter_elements(const filter_shape& size,
                                                      filter_format format = filter_format::oihw) {
  return detail::filter_indexer(size, format).elements();
}

/// A filter without gaps. `filter_view<const f32>` is read-only.
template <class Dtype, memory Space = memory::host>
class filter_view {
  static_assert(dtype_tag<std::remove_const_t<Dtype>>,
                "opkiln: a filter_view's first argument is a dtype, such as const ops::f32");

 public:
  using element = storage_t<Dtype>;

  OPKILN_BY_FLAGS constexpr filter_view() = default;
  /// A quantized filter may have one scale per output channel, in place of the problem's one.
  /// They are in host memory wherever the filter is.
  OPKILN_BY_FLAGS constexpr filter_view(element* data, const filter_shape& size,
                                        filter_format order = filter_format::oihw,
                                        std::span<const float> channel_scales = {})
      : data_(data), shape_(size), format_(order), scales_(channel_scales) {}
  template <class Writable>
    requires std::is_same_v<const Writable, Dtype>
  OPKILN_BY_FLAGS constexpr filter_view(const filter_view<Writable, Space>& other)
      : filter_view(other.data(), other.shape(), other.format(), other.scales()) {}

  [[nodiscard]] constexpr element* data() const { return data_; }
  [[nodiscard]] constexpr const filter_shape& shape() const { return shape_; }
  [[nodiscard]] constexpr filter_format format() const { return format_; }
  OPKILN_BY_FLAGS [[nodiscard]] constexpr std::span<const float> scales() const { return scales_; }

 private:
  element* data_ = nullptr;
  filter_shape shape_{};
  filter_format format_ = filter_format::oihw;
  std::span<const float> scales_{};
};

/// A filter whose dtype and memory space are run-time values. Use the two aliases below.
template <class Void>
struct basic_any_filter {
  Void* data = nullptr;
  opkiln::dtype dtype{};
  filter_shape shape{};
  filter_format format = filter_format::oihw;
  std::span<const float> scales{};
  memory space = memory::host;

  OPKILN_BY_FLAGS constexpr basic_any_filter() = default;
  OPKILN_BY_FLAGS constexpr basic_any_filter(Void* first, opkiln::dtype type,
                                             const filter_shape& size,
                                             filter_format order = filter_format::oihw,
                                             std::span<const float> channel_scales = {},
                                             memory where = memory::host)
      : data(first),
        dtype(type),
        shape(size),
        format(order),
        scales(channel_scales),
        space(where) {}
  template <class Dtype, memory Space>
    requires std::is_convertible_v<storage_t<Dtype>*, Void*>
  OPKILN_BY_FLAGS constexpr basic_any_filter(const filter_view<Dtype, Space>& typed)
      : basic_any_filter(typed.data(), Dtype{}, typed.shape(), typed.format(), typed.scales(),
                         Space) {}
  template <class Writable>
    requires std::is_same_v<const Writable, Void>
  OPKILN_BY_FLAGS constexpr basic_any_filter(const basic_any_filter<Writable>& other)
      : basic_any_filter(other.data, other.dtype, other.shape, other.format, other.scales,
                         other.space) {}
};

/// Writable, and read-only.
using any_filter = basic_any_filter<void>;
using any_const_filter = basic_any_filter<const void>;

}  // namespace opkiln
