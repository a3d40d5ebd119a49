// The names and arguments of MegDNN's RelayoutFormat. <ops/megdnn.hpp> runs it.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <span>

#include <ops/dtype.hpp>
#include <ops/quantization.hpp>
#include <ops/shape.hpp>

namespace opkiln::megdnn {

/// With MegDNN's names and numbers.
enum class relayout_mode : std::uint8_t {
  NHWC_NHWCD4 = 0,
  NHWCD4_NHWC = 1,
  NHWC_NHWCD4I = 2,
  NCHW_NHWCD4 = 3,
  NCHW_NHWCD4I = 4,
  NHWCD4I_NCHW = 5,
  NHWCD4_NCHW = 6,
  INTER_WEIGHT_DENSE = 7,
  INTER_WEIGHT_DENSEI = 8,
  INTER_WEIGHT_GROUP = 9,
  INTER_WEIGHT_GROUPI = 10,
  INTER_WEIGHT_CHAN = 11,
  INTER_WEIGHT_CHANI = 12,
  INTER_WEIGHT_DENSEI_DOT = 13,
  INTER_WEIGHT_GROUPI_DOT = 14,
  NCHW4_CHWN4 = 15,
  CHWN4_NCHW4 = 16,
  NCHW_NCHW88_CONV_DENSE_WEIGHT = 17,
  NCHW_NCHW88_CONV_CHAN_WEIGHT = 18,
  NCHW_NCHW88_CONV_GROUP_WEIGHT = 19,
  NCHW_NCHW88 = 20,
  NCHW88_NCHW = 21,
  NCHW_NCHW4_IC_SMALL = 22,
  NCHW_NCHW4_IC_SMALL_CONV_DENSE_WEIGHT = 23,
  NCHW_NCHW4 = 24,
  NCHW4_NCHW = 25,
  NCHW_NCHW4_WEIGHT = 26,
  NCHW_NCHW64 = 27,
  NCHW64_NCHW = 28,
  NCHW_NHWC = 29,
  NHWC_NCHW = 30,
  NHWCD4I_NHWC = 31,
};

/// The modes' names, by number.
inline constexpr std::array<const char*, 32> relayout_mode_names{
    "NHWC_NHWCD4",
    "NHWCD4_NHWC",
    "NHWC_NHWCD4I",
    "NCHW_NHWCD4",
    "NCHW_NHWCD4I",
    "NHWCD4I_NCHW",
    "NHWCD4_NCHW",
    "INTER_WEIGHT_DENSE",
    "INTER_WEIGHT_DENSEI",
    "INTER_WEIGHT_GROUP",
    "INTER_WEIGHT_GROUPI",
    "INTER_WEIGHT_CHAN",
    "INTER_WEIGHT_CHANI",
    "INTER_WEIGHT_DENSEI_DOT",
    "INTER_WEIGHT_GROUPI_DOT",
    "NCHW4_CHWN4",
    "CHWN4_NCHW4",
    "NCHW_NCHW88_CONV_DENSE_WEIGHT",
    "NCHW_NCHW88_CONV_CHAN_WEIGHT",
    "NCHW_NCHW88_CONV_GROUP_WEIGHT",
    "NCHW_NCHW88",
    "NCHW88_NCHW",
    "NCHW_NCHW4_IC_SMALL",
    "NCHW_NCHW4_IC_SMALL_CONV_DENSE_WEIGHT",
    "NCHW_NCHW4",
    "NCHW4_NCHW",
    "NCHW_NCHW4_WEIGHT",
    "NCHW_NCHW64",
    "NCHW64_NCHW",
    "NCHW_NHWC",
    "NHWC_NCHW",
    "NHWCD4I_NHWC"};

/// MegDNN's `param::RelayoutFormat`.
struct relayout_param {
  relayout_mode mode{};
  index_t oc = 0;     ///< Channels to keep in NCHW4_NCHW and NCHW64_NCHW. 0 keeps all.
  index_t group = 1;  ///< In NCHW_NCHW4 and NCHW4_NCHW, each group is padded on its own.
  /// In the image modes, rows start at multiples of this many bytes: a power of two.
  index_t image_pitch_alignment = 1;
};

/// The axes of a tensor as it lies in memory, such as `{N, C/4, H, W, 4}`.
class physical_shape {
 public:
  static constexpr index_t capacity = 7;

  OPKILN_BY_FLAGS constexpr physical_shape() = default;
  OPKILN_BY_FLAGS constexpr physical_shape(std::initializer_list<index_t> each)
      : physical_shape(std::span<const index_t>(each.begin(), each.size())) {}
  /// With more axes than `capacity`, every mode refuses it.
  OPKILN_BY_FLAGS constexpr explicit physical_shape(std::span<const index_t> each)
      : rank_(std::ssize(each)) {
    for (std::size_t i = 0; i < each.size() && i < extents_.size(); ++i) extents_[i] = each[i];
  }

  [[nodiscard]] constexpr index_t rank() const { return rank_; }
  OPKILN_BY_FLAGS constexpr index_t operator[](index_t axis) const {
    return extents_[static_cast<std::size_t>(axis)];
  }
  OPKILN_BY_FLAGS friend constexpr bool operator==(const physical_shape&,
                                                   const physical_shape&) = default;

 private:
  std::array<index_t, capacity> extents_{};
  index_t rank_ = 0;
};

/// A tensor with no gaps but those of an image's pitch. Use the two aliases below.
template <class Void>
struct basic_tensor {
  Void* data = nullptr;
  opkiln::dtype dtype{};
  physical_shape shape{};
  opkiln::quantizer quantizer{};  ///< If it is quantized.
};
/// Read-only, and writable.
using source = basic_tensor<const void>;
using destination = basic_tensor<void>;

/// What `deduce` gives.
struct relayout_result {
  physical_shape shape{};
  std::size_t bytes = 0;
  std::size_t pitch = 0;  ///< From row to row of an image, in bytes. 0 if the result is no image.
};

}  // namespace opkiln::megdnn
