// MegDNN's activation modes. NHWCD4 and CHWN4 are NCHW44 with other strides.
#pragma once

#include <ops/detail/megdnn/recipe.hpp>

namespace opkiln::detail::inline OPKILN_FLAGS {

inline void recipe_writer::to_nhwcd4(bool from_nhwc, bool image) {
  if (!require_rank(4)) return;
  const shape size = from_nhwc ? shape{src_[0], src_[3], src_[1], src_[2]}
                               : shape{src_[0], src_[1], src_[2], src_[3]};
  if (from_nhwc && !image) require(size.c % 4 == 0, "a multiple of 4 for the channels", size.c);
  const index_t planes = divide_up(size.c, 4);
  const index_t step = make({size.n, size.h, planes, size.w, 4}, image ? 2 : 0);
  if (!outcome_) return;
  const index_t row = image ? step : planes * size.w * 4;
  recipe_.move = {size,
                  dense(from_nhwc ? layout(nhwc{}) : nchw{}, size, src_bits_),
                  {nchw44{}, {size.h * row, size.w * 4, row, 4}}};
}

inline void recipe_writer::from_nhwcd4(bool to_nhwc, bool image) {
  if (!require_rank(5, 4)) return;
  const shape size{src_[0], src_[2] * 4, src_[1], src_[3]};
  make(to_nhwc ? megdnn::physical_shape{size.n, size.h, size.w, size.c}
               : megdnn::physical_shape{size.n, size.c, size.h, size.w});
  const index_t row = image ? pitch(size.c * size.w, src_bits_) : size.c * size.w;
  if (!require(!(checked(size.n) * size.h * row * 8).overflowed(), "a smaller pitch", row)) return;
  recipe_.src_elements = size.n == 0 ? 0 : (((size.n * size.h) - 1) * row) + (size.c * size.w);
  recipe_.move = {size,
                  {nchw44{}, {size.h * row, size.w * 4, row, 4}},
                  dense(to_nhwc ? layout(nhwc{}) : nchw{}, size, dst_bits_)};
}

inline void recipe_writer::swap_batch(bool to_chwn4) {
  if (!require_rank(5, 4)) return;
  const shape size = to_chwn4 ? shape{src_[0], src_[1] * 4, src_[2], src_[3]}
                              : shape{src_[3], src_[0] * 4, src_[1], src_[2]};
  make(to_chwn4 ? megdnn::physical_shape{size.c / 4, size.h, size.w, size.n, 4}
                : megdnn::physical_shape{size.n, size.c / 4, size.h, size.w, 4});
  const mode_side batch_first = dense(nchw44{}, size, 8);
  const mode_side batch_last{nchw44{}, layout(chwn4{}).dense_strides(size)};
  recipe_.move = {size, to_chwn4 ? batch_first : batch_last, to_chwn4 ? batch_last : batch_first};
}

// Groups that are padded on their own are images of their own.
inline void recipe_writer::to_blocks(layout blocked, index_t groups) {
  if (!require_rank(4)) return;
  if (!require(groups >= 1 && src_[1] % groups == 0, "a group that divides the channels", groups))
    return;
  const shape size{src_[0] * groups, src_[1] / groups, src_[2], src_[3]};
  make({src_[0], groups * divide_up(size.c, blocked.block()), size.h, size.w, blocked.block()});
  recipe_.move = {size, dense(nchw{}, size, src_bits_), dense(blocked, size, dst_bits_)};
}

inline void recipe_writer::from_blocks(layout blocked, index_t kept, index_t groups) {
  if (!require_rank(5, blocked.block())) return;
  const index_t padded = src_[1] * blocked.block();
  if (kept == 0) kept = padded;
  require(kept > 0 && kept <= padded, "an oc of at most the source's channels", kept);
  if (!require(groups >= 1 && kept % groups == 0 && padded % groups == 0,
               "a group that divides both channel counts", groups)) {
    return;
  }
  make({src_[0], kept, src_[2], src_[3]});
  if (padded / groups % blocked.block() == 0) {
    const shape size{src_[0] * groups, kept / groups, src_[2], src_[3]};
    recipe_.move = {size, dense(blocked, {size.n, padded / groups, size.h, size.w}, src_bits_),
                    dense(nchw{}, size, dst_bits_)};
    return;
  }
  // The groups start inside blocks, so each channel goes on its own.
  const shape size{src_[0], kept, src_[2], src_[3]};
  const mode_side from{nchw{}, blocked.dense_strides({size.n, padded, size.h, size.w})};
  const mode_side to = dense(nchw{}, size, dst_bits_);
  recipe_.move = {{size.n, 1, size.h, size.w},
                  from,
                  to,
                  kept,
                  from.step.plane,
                  to.step.plane,
                  0,
                  kept / groups,
                  padded / groups};
}

inline void recipe_writer::transpose(bool to_nhwc) {
  if (!require_rank(4)) return;
  const shape size = to_nhwc ? shape{src_[0], src_[1], src_[2], src_[3]}
                             : shape{src_[0], src_[3], src_[1], src_[2]};
  make(to_nhwc ? megdnn::physical_shape{size.n, size.h, size.w, size.c}
               : megdnn::physical_shape{size.n, size.c, size.h, size.w});
  recipe_.move = {size, dense(to_nhwc ? layout(nchw{}) : nhwc{}, size, src_bits_),
                  dense(to_nhwc ? layout(nhwc{}) : nchw{}, size, dst_bits_)};
}

inline void recipe_writer::write_activation_mode() {
  using enum megdnn::relayout_mode;
  const megdnn::relayout_mode mode = param_.mode;
  switch (mode) {
    case NHWC_NHWCD4:
    case NHWC_NHWCD4I:
      return to_nhwcd4(true, mode == NHWC_NHWCD4I);
    case NCHW_NHWCD4:
    case NCHW_NHWCD4I:
      return to_nhwcd4(false, mode == NCHW_NHWCD4I);
    case NHWCD4_NHWC:
    case NHWCD4I_NHWC:
      return from_nhwcd4(true, mode == NHWCD4I_NHWC);
    case NHWCD4_NCHW:
    case NHWCD4I_NCHW:
      return from_nhwcd4(false, mode == NHWCD4I_NCHW);
    case NCHW4_CHWN4:
    case CHWN4_NCHW4:
      return swap_batch(mode == NCHW4_CHWN4);
    case NCHW_NCHW88:
      return to_blocks(nchw88{}, 1);
    case NCHW88_NCHW:
      return from_blocks(nchw88{}, 0, 1);
    case NCHW_NCHW4_IC_SMALL:
      to_blocks(nchw44{}, 1);
      require(src_[1] <= 4, "at most 4 for the channels", src_[1]);
      return;
    case NCHW_NCHW4:
      return to_blocks(nchw44{}, param_.group);
    case NCHW4_NCHW:
      return from_blocks(nchw44{}, param_.oc, param_.group);
    case NCHW_NCHW64:
      return to_blocks(nchw64{}, 1);
    case NCHW64_NCHW:
      from_blocks(nchw64{}, param_.oc, 1);
      require(param_.group == 1, "1 for the group", param_.group);
      return;
    case NCHW_NHWC:
    case NHWC_NCHW:
      return transpose(mode == NCHW_NHWC);
    default:
      return write_weight_mode();
  }
}

}  // namespace opkiln::detail::inline OPKILN_FLAGS
