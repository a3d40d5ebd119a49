// Random convolutions. Everything that picks works inside a property.
#pragma once

#include <functional>

#include "support/conv_run.hpp"

namespace testing {

// Calls `visit` with a problem, as yet without geometry, for each signature and layout.
//
//   OPKILN_TYPES=qs8,qs8   only signatures whose name starts so
//   OPKILN_LAYOUT=nhwc     only this layout
void for_each_kernel(family kind, role pass, const std::function<void(const conv_problem&)>& visit);

// Runs `property` on `cases` generated inputs for each of those kernels, other ones for each.
void check_each_kernel(family kind, role pass, int cases,
                       const std::function<void(const conv_problem&)>& property);

// Gives `kernel` a geometry of at most about `budget` multiplications: tiny, around the sizes of
// tiles, or long along one axis.
conv_problem pick_geometry(conv_problem kernel, index_t budget);

// Adds an activation, and scales under which results spread over the output's range.
conv_problem pick_epilogue(conv_problem problem);

struct random_operands {
  conv_operands operands;
  // Floats are multiples of 1/16, so that sums in f32 are exact in any order.
  bool sums_are_exact;
};

// Inputs in any placement and filter format, with any addends. Floats are in [-1, 1].
random_operands pick_operands(conv_problem problem, bool may_hold_nan = true);

// Packed or plain, with scratch at any alignment. No threads.
run_options pick_run_options();

}  // namespace testing
