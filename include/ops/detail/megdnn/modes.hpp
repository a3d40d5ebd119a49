// Checking a MegDNN mode's arguments and running its recipe.
#pragma once

#include <bit>
#include <cstddef>

#include <ops/detail/megdnn/activations.hpp>
#include <ops/detail/megdnn/weights.hpp>
#include <ops/relayout.hpp>

namespace opkiln::detail::inline OPKILN_FLAGS {

inline status make_recipe(const megdnn::relayout_param& param, const megdnn::physical_shape& src,
                          dtype src_type, dtype dst_type, mode_recipe& recipe) {
  using enum megdnn::relayout_mode;
  constexpr index_t largest_alignment = index_t{1} << 20;
  if (param.mode > NHWCD4I_NHWC) {
    return {errc::invalid_problem, "mode: {} is unknown", {static_cast<int>(param.mode)}};
  }
  const index_t alignment = param.image_pitch_alignment;
  if (alignment < 1 || alignment > largest_alignment ||
      !std::has_single_bit(static_cast<std::size_t>(alignment))) {
    return {errc::invalid_problem,
            "image_pitch_alignment: it is {}, but must be a power of two up to {}",
            {alignment, largest_alignment}};
  }
  if (src_type == none{} || dst_type == none{})
    return {errc::invalid_tensor, "dtype: there is none"};
  if (lesser(src_type.bits(), dst_type.bits()) == 4 &&
      (param.mode < NCHW_NCHW64 || param.mode > NHWC_NCHW)) {
    return {errc::invalid_problem, "mode: 4-bit types go only between NCHW and NCHW64 or NHWC"};
  }
  // Room for the padding of any mode.
  checked padded = 256;
  checked elements = 1;
  for (index_t i = 0; i < lesser(src.rank(), megdnn::physical_shape::capacity); ++i) {
    if (src[i] < (i == 0 ? 0 : 1)) {
      return {
          errc::invalid_tensor, "src: axis {} is {} long; only a batch may be empty", {i, src[i]}};
    }
    padded = padded * greater(src[i], 1);
    if (padded.overflowed()) return {errc::overflow, "src: its size overflows at axis {}", {i}};
    elements = elements * round_up(src[i], src_type.bits() == 4 && i + 1 == src.rank() ? 2 : 1);
  }
  recipe.src_elements = elements.value();
  recipe_writer writer(param, src, src_type, dst_type, recipe);
  writer.write_activation_mode();
  return writer.outcome();
}

// `plan(signature, layouts, problem)` plans a relayout.
template <class Planner>
status run_mode(const megdnn::relayout_param& param, const megdnn::source& src,
                const megdnn::destination& dst, const context& resources, const Planner& plan) {
  mode_recipe recipe;
  if (auto valid = make_recipe(param, src.shape, src.dtype, dst.dtype, recipe); !valid)
    return valid;
  if (dst.shape != recipe.made.shape) {
    return {errc::invalid_tensor, "dst: its shape is not the one that megdnn::deduce gives"};
  }
  const mode_move& move = recipe.move;
  relayout_problem problem{.input = move.size, .src = src.quantizer, .dst = dst.quantizer};
  if (src.dtype == u8{} && dst.dtype == qs8{}) problem.offset = -128;
  const auto plan_move = [&] {
    return plan({src.dtype, dst.dtype}, {move.from.order, move.to.order}, problem);
  };
  auto planned = plan_move();
  if (!planned || move.size.n == 0) return planned.error();

  // All that a move could refuse is refused here, before anything is written.
  if (status error; !check_address("src", src.data, src.dtype, error)) return error;
  if (status error; !check_address("dst", dst.data, dst.dtype, error)) return error;
  worker_set workers{};
  if (status error; !check_context(resources, {}, workers, error)) return error;
  const byte_range written{dst.data, static_cast<index_t>(recipe.made.bytes)};
  const byte_range read{src.data, recipe.src_elements * src.dtype.bits() / 8};
  if (status error; !check_disjoint(1, {{"dst", written}, {"src", read}}, error)) return error;
  if (recipe.pads) {
    const int zero = dst.dtype.is_quantized() ? dst.quantizer.zero_point : 0;
    const status filled =
        fill_bytes(device_of(*planned), dst.data, zero, written.bytes, resources.stream);
    if (!filled) return filled;
  }

  const memory space = planned->key().backend.space();
  for (index_t i = 0; i < move.count; ++i) {
    if (i + 1 == move.count && move.last_width != 0) {
      problem.input.w = move.last_width;
      planned = plan_move();
    }
    index_t from = i * move.from_apart;
    if (move.kept_channels != 0) {
      const index_t c = (i / move.kept_channels * move.group_channels) + (i % move.kept_channels);
      from = (c / 4 * move.from_apart) + (c % 4);
    }
    const any_const_view in(static_cast<const std::byte*>(src.data) + (from * src.dtype.bits() / 8),
                            src.dtype, move.from.order, problem.input, move.from.step, space);
    const any_view out(
        static_cast<std::byte*>(dst.data) + (i * move.to_apart * dst.dtype.bits() / 8), dst.dtype,
        move.to.order, problem.input, move.to.step, space);
    if (auto done = planned->run(in, out, resources); !done) return done;
  }
  return {};
}

}  // namespace opkiln::detail::inline OPKILN_FLAGS
