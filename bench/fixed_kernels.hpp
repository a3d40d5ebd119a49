// Depthwise kernels whose type fixes the window and the stride, to show what leaving them out
// costs.
#pragma once

#include <ops/depthwise.hpp>

#include "support/engine.hpp"

namespace bench {

// In f32 and NCHW16c, for windows of 3, 5 and 7 and strides of 1 and 2. Else an error.
ops::result<ops::any_plan<ops::depthwise>> plan_fixed(testing::engine isa, ops::dtype type,
                                                      const ops::depthwise_problem& problem);

}  // namespace bench
