// Layouts as a user would define them.
#pragma once

#include <ops/layout.hpp>

namespace own_types {

using opkiln::layout_description;

struct nhcw {
  static constexpr layout_description info{"nhcw", "nhcw", 1};
};
struct nwhc {
  static constexpr layout_description info{"nwhc", "nwhc", 1};
};
struct ncwh16 {
  static constexpr layout_description info{"ncwh16", "ncwh", 16};
};
struct nhwc4 {
  static constexpr layout_description info{"nhwc4", "nhwc", 4};
};
struct hwcn {
  static constexpr layout_description info{"hwcn", "hwcn", 1};
};

}  // namespace own_types
