// The bias gradient: that of a 1x1 depthwise filter over an input of ones.
#pragma once

#include <ops/backend/gpu/depthwise/filter_gradient.hpp>
#include <ops/bias.hpp>

namespace opkiln::detail::OPKILN_GPU {

template <class Src, class Dst>
status run_bias_sums(const bias_call& call) {
  const shape& size = call.gradient.size;
  const tap_sums what{{}, call.gradient, {size.h, size.h}, {size.w, size.w}, 1, false};
  const index_t slices = tap_sums::slices_for(size, 1);
  if (auto summed = start_tap_sums<Src, 1, 1>(what, slices, call.workers); !summed) return summed;
  const filter_shape row{size.c, 1};
  return finish_slices<Dst>(call.workers, slices, row, call.bias, {row, filter_format::oihw});
}

template <class Config>
void prepare(bias_backward_op /*operation*/, bias_spec& spec) {
  spec.workspace.shared = bytes_of_slices({spec.input.c, 1}, tap_sums::slices_for(spec.input, 1));
  spec.run = &run_bias_sums<storage_t<typename Config::src>, storage_t<typename Config::dst>>;
}

}  // namespace opkiln::detail::OPKILN_GPU
