// Relayout has thousands of kernels, but moves by element size and converts whatever the layouts.
#pragma once

#include <ops/kernel_set.hpp>
#include <ops/megdnn.hpp>
#include <ops/relayout.hpp>

#include "support/engine.hpp"

namespace testing {

// Every pair of layouts at each element size, every conversion in a few pairs, and MegDNN's modes.
template <class Backend>
using relayout_sample = ops::kernel_set<
    ops::product<ops::relayout, ops::mp_list<ops::i8, ops::i16, ops::f32, ops::qa4>,
                 ops::supported_layouts<ops::relayout>, Backend>,
    ops::product<ops::relayout, ops::supported_types<ops::relayout>,
                 ops::mp_list<ops::from_to<ops::nhwc, ops::nchw44>,
                              ops::from_to<ops::nchw, ops::nhwc>, ops::nhwc, ops::nchw16c>,
                 Backend>,
    ops::megdnn::relayout_kernels<Backend>>;

}  // namespace testing
