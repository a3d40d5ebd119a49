// A MegDNN mode as strided views.
#pragma once

#include <cstddef>

#include <ops/detail/core/integer.hpp>
#include <ops/layout.hpp>
#include <ops/megdnn_modes.hpp>
#include <ops/status.hpp>

namespace opkiln::detail::inline OPKILN_FLAGS {

struct mode_side {
  layout order = nchw{};
  strides step{};
};

// One relayout, done `count` times. Offsets count elements.
struct mode_move {
  shape size{};
  mode_side from{};
  mode_side to{};
  index_t count = 1;
  index_t from_apart = 0;
  index_t to_apart = 0;
  index_t last_width = 0;  // If not 0, the width of the last.
  // Then move i is channel i of a blocked source, with this many kept of each `group_channels`.
  index_t kept_channels = 0;
  index_t group_channels = 0;
};

struct mode_recipe {
  megdnn::relayout_result made;
  mode_move move;
  index_t src_elements = 0;
  bool pads = false;  // Beyond the padding lanes, which relayout fills itself.
};

// What the modes' descriptions are written in.
class recipe_writer {
 public:
  recipe_writer(const megdnn::relayout_param& param, const megdnn::physical_shape& src,
                dtype src_type, dtype dst_type, mode_recipe& recipe)
      : param_(param),
        src_(src),
        src_bits_(src_type.bits()),
        dst_bits_(dst_type.bits()),
        recipe_(recipe) {}

  [[nodiscard]] const status& outcome() const { return outcome_; }

  void write_activation_mode();
  void write_weight_mode();

 private:
  [[nodiscard]] const char* name() const {
    return megdnn::relayout_mode_names[static_cast<std::size_t>(param_.mode)];
  }
  // Keeps the first failure.
  bool require(bool holds, const char* what, index_t found) {
    if (!holds && outcome_) {
      outcome_ = {errc::invalid_problem, "{}: it needs {}, but that is {}", {name(), what, found}};
    }
    return static_cast<bool>(outcome_);
  }
  bool require_rank(index_t rank, index_t block = 0) {
    if (src_.rank() != rank) {
      outcome_ = {errc::invalid_tensor,
                  "{}: the source has {} axes, but needs {}",
                  {name(), src_.rank(), rank}};
    } else if (block != 0 && src_[rank - 1] != block) {
      outcome_ = {errc::invalid_tensor,
                  "{}: the source's last axis is {} long, but must be {}",
                  {name(), src_[rank - 1], block}};
    }
    return static_cast<bool>(outcome_);
  }

  // The elements from one row of an image to the next.
  [[nodiscard]] index_t pitch(index_t row_elements, int bits) const {
    return round_up(row_elements, greater(param_.image_pitch_alignment * 8 / bits, 1));
  }
  // The first `row_axes` axes number the rows of an image. Gives its pitch in elements.
  index_t make(const megdnn::physical_shape& size, index_t row_axes = 0) {
    checked rows = 1;
    checked row = 1;
    for (index_t i = 0; i < size.rank(); ++i) {
      const bool pads_to_bytes = dst_bits_ == 4 && i + 1 == size.rank();
      (i < row_axes ? rows : row) =
          (i < row_axes ? rows : row) * round_up(size[i], pads_to_bytes ? 2 : 1);
    }
    const index_t step = row_axes > 0 ? pitch(row.value(), dst_bits_) : row.value();
    const checked bits = rows * step * dst_bits_;
    if (bits.overflowed()) {
      if (outcome_) outcome_ = {errc::overflow, "{}: the result's size overflows", {name()}};
      return 0;
    }
    recipe_.made = {size, static_cast<std::size_t>(bits.value() / 8),
                    static_cast<std::size_t>(row_axes > 0 ? step * dst_bits_ / 8 : 0)};
    return step;
  }
  static mode_side dense(layout order, const shape& size, int bits) {
    return {order, order.dense_strides(size, bits)};
  }

  void to_nhwcd4(bool from_nhwc, bool image);
  void from_nhwcd4(bool to_nhwc, bool image);
  void swap_batch(bool to_chwn4);
  void to_blocks(layout blocked, index_t groups);
  void from_blocks(layout blocked, index_t kept, index_t groups);
  void transpose(bool to_nhwc);

  struct filter_size;
  bool read_filter(bool grouped, filter_size& size);
  void interleave_outputs(bool grouped, bool image, bool dot);
  void interleave_groups(index_t block, bool image);
  void block_by_eight(bool grouped);
  void block_inputs(bool grouped, bool small);

  const megdnn::relayout_param& param_;
  const megdnn::physical_shape& src_;
  int src_bits_;
  int dst_bits_;
  mode_recipe& recipe_;
  status outcome_;
};

}  // namespace opkiln::detail::inline OPKILN_FLAGS
