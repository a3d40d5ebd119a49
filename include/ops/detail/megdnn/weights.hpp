// MegDNN's weight modes. The axis that ends up innermost plays the channels; the window is one
// axis.
#pragma once

#include <ops/detail/megdnn/recipe.hpp>

namespace opkiln::detail::inline OPKILN_FLAGS {

struct recipe_writer::filter_size {
  bool grouped;
  index_t groups;
  index_t outputs;  // These two are of one group.
  index_t inputs;
  index_t h;
  index_t w;

  [[nodiscard]] index_t taps() const { return h * w; }
  // With the groups' axis in front, if the source has one.
  [[nodiscard]] megdnn::physical_shape shape_of(std::initializer_list<index_t> one_group) const {
    std::array<index_t, megdnn::physical_shape::capacity> all{groups};
    std::size_t rank = grouped ? 1 : 0;
    for (const index_t extent : one_group) all[rank++] = extent;
    return megdnn::physical_shape({all.data(), rank});
  }
};

inline bool recipe_writer::read_filter(bool grouped, filter_size& size) {
  const index_t first = grouped ? 1 : 0;
  size = {grouped,         grouped ? src_[0] : 1, src_[first],
          src_[first + 1], src_[first + 2],       src_[first + 3]};
  return require_rank(4 + first) && require(src_[0] > 0, "at least 1 for the first axis", src_[0]);
}

inline void recipe_writer::interleave_outputs(bool grouped, bool image, bool dot) {
  filter_size f{};
  if (!read_filter(grouped, f)) return;
  require(f.outputs % 4 == 0, "a multiple of 4 for the outputs", f.outputs);
  if (grouped) require(f.inputs % 4 == 0, "a multiple of 4 for the inputs", f.inputs);
  const index_t inputs = round_up(f.inputs, 4);
  const index_t step = make(dot ? f.shape_of({f.outputs / 4, f.h, f.w, inputs / 4, 4, 4})
                                : f.shape_of({f.outputs / 4, f.h, f.w, inputs, 4}),
                            !image    ? 0
                            : grouped ? 4
                                      : 3);
  if (!outcome_) return;
  const index_t row = image ? step : inputs * 4;
  const index_t outputs = f.groups * f.outputs;
  const index_t output_step = f.inputs * f.taps();
  if (dot) {
    recipe_.move = {{outputs / 4, f.inputs, f.taps(), 4},
                    {nchw{}, {4 * output_step, f.taps(), 1, output_step}},
                    {nchw44{}, {f.taps() * row, 16, row, 4}}};
  } else {
    recipe_.pads = inputs != f.inputs;
    recipe_.move = {{1, outputs, f.taps(), f.inputs},
                    {nchw{}, {1, output_step, 1, f.taps()}},
                    {nchw44{}, {1, f.taps() * row, row, 4}}};
  }
}

inline void recipe_writer::interleave_groups(index_t block, bool image) {
  filter_size f{};
  if (!read_filter(true, f)) return;
  const index_t weights = f.outputs * f.inputs * f.taps();
  index_t step = 0;
  if (block == 4) {
    require(f.outputs * f.inputs == 1, "1 for a group's outputs times inputs",
            f.outputs * f.inputs);
    require(f.groups % 4 == 0, "a multiple of 4 for the groups", f.groups);
    step = make({f.groups / 4, 1, f.h, f.w, 4}, image ? 1 : 0);
  } else {
    make({divide_up(f.groups, 8), f.outputs, f.inputs, f.h, f.w, 8});
  }
  const shape size{1, f.groups, 1, weights};
  recipe_.move = {size, dense(nchw{}, size, 8),
                  dense(block == 4 ? layout(nchw44{}) : nchw88{}, size, 8)};
  if (image) recipe_.move.to.step.plane = step;
}

inline void recipe_writer::block_by_eight(bool grouped) {
  filter_size f{};
  if (!read_filter(grouped, f)) return;
  require(f.outputs % 8 == 0, "a multiple of 8 for the outputs", f.outputs);
  const index_t blocks = divide_up(f.inputs, 8);
  make(f.shape_of({f.outputs / 8, blocks, f.h, f.w, 8, 8}));
  if (!outcome_) return;
  recipe_.pads = f.inputs % 8 != 0;
  // One move for each block of inputs.
  recipe_.move = {{1, f.groups * f.outputs, f.taps(), lesser(f.inputs, 8)},
                  {nchw{}, {1, f.inputs * f.taps(), 1, f.taps()}},
                  {nchw88{}, {1, blocks * f.taps() * 64, 64, 8}},
                  blocks,
                  8 * f.taps(),
                  f.taps() * 64,
                  f.inputs % 8};
}

inline void recipe_writer::block_inputs(bool grouped, bool small) {
  filter_size f{};
  if (!read_filter(grouped, f)) return;
  if (small) require(f.inputs <= 4, "at most 4 for the inputs", f.inputs);
  const index_t outputs = small ? f.outputs : round_up(f.outputs, 4);
  const index_t blocks = divide_up(f.inputs, 4);
  make(f.shape_of({outputs, blocks, f.h, f.w, 4}));
  if (!outcome_) return;
  recipe_.pads = outputs != f.outputs;
  const index_t from_row = f.inputs * f.taps();
  const index_t to_row = blocks * f.taps() * 4;
  recipe_.move = {{f.groups, f.inputs, f.outputs, f.taps()},
                  {nchw{}, {f.outputs * from_row, f.taps(), from_row, 1}},
                  {nchw44{}, {outputs * to_row, f.taps() * 4, to_row, 4}}};
}

inline void recipe_writer::write_weight_mode() {
  using enum megdnn::relayout_mode;
  const megdnn::relayout_mode mode = param_.mode;
  switch (mode) {
    case INTER_WEIGHT_DENSE:
    case INTER_WEIGHT_DENSEI:
    case INTER_WEIGHT_DENSEI_DOT:
      return interleave_outputs(false, mode != INTER_WEIGHT_DENSE, mode == INTER_WEIGHT_DENSEI_DOT);
    case INTER_WEIGHT_GROUP:
    case INTER_WEIGHT_GROUPI:
    case INTER_WEIGHT_GROUPI_DOT:
      return interleave_outputs(true, mode != INTER_WEIGHT_GROUP, mode == INTER_WEIGHT_GROUPI_DOT);
    case INTER_WEIGHT_CHAN:
    case INTER_WEIGHT_CHANI:
      return interleave_groups(4, mode == INTER_WEIGHT_CHANI);
    case NCHW_NCHW88_CONV_CHAN_WEIGHT:
      return interleave_groups(8, false);
    case NCHW_NCHW88_CONV_DENSE_WEIGHT:
    case NCHW_NCHW88_CONV_GROUP_WEIGHT:
      return block_by_eight(mode == NCHW_NCHW88_CONV_GROUP_WEIGHT);
    case NCHW_NCHW4_IC_SMALL_CONV_DENSE_WEIGHT:
      return block_inputs(false, true);
    default:
      return block_inputs(src_.rank() == 5, false);
  }
}

}  // namespace opkiln::detail::inline OPKILN_FLAGS
