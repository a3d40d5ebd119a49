// The longest runs in which an elementwise operator can go through its tensors, in any layout.
#pragma once

#include <array>
#include <cstddef>
#include <utility>

#include <ops/detail/weightless/run.hpp>

namespace opkiln::detail::inline OPKILN_FLAGS {

// The steps count elements. That of `other` is 0 where it is repeated.
struct walked_axis {
  index_t extent = 1;
  index_t src = 1;
  index_t other = 1;
  index_t dst = 1;
};

// Along axis 0, `src` and `dst` have no gaps. Nor has `other`, unless it has a period.
struct element_walk {
  std::array<walked_axis, 6> axes{};
  index_t period = 0;  // If not 0, `other` repeats this many elements. It divides `lanes`.

  [[gnu::noinline]] element_walk(const weightless_call& call, index_t lanes) {
    const tensor& other = call.other.data != nullptr ? call.other : call.src;
    const auto step = [&](index_t shape::* axis, index_t given) {
      return other.size.*axis == call.dst.size.*axis ? given : 0;
    };
    const strides& a = call.src.step;
    const strides& d = call.dst.step;
    const shape& size = call.dst.size;
    std::array<walked_axis, 5> all{{
        {call.dst.block(), 1, step(&shape::c, 1), 1},
        {size.w, a.pixel, step(&shape::w, other.step.pixel), d.pixel},
        {size.h, a.row, step(&shape::h, other.step.row), d.row},
        {call.dst.planes(), a.plane, step(&shape::c, other.step.plane), d.plane},
        {size.n, a.batch, step(&shape::n, other.step.batch), d.batch},
    }};
    // In the order of the output's memory.
    for (std::size_t i = 1; i < all.size(); ++i) {
      for (std::size_t j = i; j > 0 && all[j].dst < all[j - 1].dst; --j)
        std::swap(all[j], all[j - 1]);
    }
    std::size_t last = 0;
    for (const walked_axis& next : all) {
      if (next.extent > 1 && !join(axes[last], next, last == 0 ? lanes : 0)) axes[++last] = next;
    }
  }

 private:
  // `lanes` is 0 for an outer axis.
  bool join(walked_axis& inner, const walked_axis& next, index_t lanes) {
    if (next.src != inner.src * inner.extent || next.dst != inner.dst * inner.extent) return false;
    const bool is_periodic = lanes != 0 && period != 0;
    if (is_periodic || next.other != inner.other * inner.extent) {
      if (lanes == 0 || next.other != 0 || (!is_periodic && lanes % inner.extent != 0))
        return false;
      if (!is_periodic) period = inner.extent;
    }
    inner.extent *= next.extent;
    return true;
  }
};

}  // namespace opkiln::detail::inline OPKILN_FLAGS
