// MegDNN's RelayoutFormat under its own names. Each of the 32 modes is a way of viewing the two
// tensors, after which `ops::relayout` does the work.
#pragma once

#include <ops/detail/megdnn/modes.hpp>
#include <ops/kernel_set.hpp>
#include <ops/megdnn_modes.hpp>
#include <ops/relayout.hpp>

namespace opkiln::megdnn {

/// The layouts that the modes use. A set with these for the dtypes in use serves every mode.
using relayout_layouts =
    mp_list<nchw, nchw44, from_to<nchw, nhwc>, from_to<nhwc, nchw>, from_to<nhwc, nchw44>,
            from_to<nchw44, nhwc>, from_to<nchw, nchw44>, from_to<nchw44, nchw>,
            from_to<nchw, nchw88>, from_to<nchw88, nchw>, from_to<nchw, nchw64>,
            from_to<nchw64, nchw>>;

/// Every conversion that MegDNN defines.
using relayout_types = boost::mp11::mp_push_back<all_dtypes, from_to<qa8, qs8>, from_to<u8, qs8>>;

/// The kernels that `relayout_format` needs for these dtypes.
template <class Backend, class Types = relayout_types>
using relayout_kernels = kernel_set<product<relayout, Types, relayout_layouts, Backend>>;

/// The shape and size of what a mode makes of a source, given the result's dtype.
OPKILN_BY_FLAGS inline result<relayout_result> deduce(const relayout_param& param,
                                                      const physical_shape& src, dtype type) {
  detail::mode_recipe recipe;
  if (auto valid = detail::make_recipe(param, src, type, type, recipe); !valid) return valid;
  return recipe.made;
}

/// Runs a mode with the kernels of a set such as `relayout_kernels<cpu, f32>`. Both tensors are in
/// the memory of `where`, and `dst` has the shape that `deduce` gives. An error leaves it
/// untouched.
template <class Kernels>
OPKILN_BY_FLAGS status relayout_format(const relayout_param& param, const source& src,
                                       const destination& dst, backend where = cpu{},
                                       const context& resources = {}) {
  return detail::run_mode(
      param, src, dst, resources,
      [where](signature types, layout_pair order, const relayout_problem& problem) {
        return Kernels::template plan<relayout>({types, order, where}, problem);
      });
}

}  // namespace opkiln::megdnn
