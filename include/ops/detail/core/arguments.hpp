// The parameter types of a plan's members. A kernel type's plan takes views of its own types only,
// and says what is wrong with any other; a kernel set's plan takes any, and checks them as it runs.
#pragma once

#include <span>
#include <type_traits>

#include <ops/filter.hpp>
#include <ops/view.hpp>

namespace opkiln::detail {

template <class Needed, class Given, memory NeededSpace, memory GivenSpace>
constexpr void check_elements() {
  static_assert(std::is_same_v<const Given, const Needed>,
                "opkiln: this view's dtype is not the one that the kernel's signature names");
  static_assert(GivenSpace == NeededSpace,
                "opkiln: this view is in the wrong memory space: host backends take "
                "ops::memory::host, GPU backends ops::memory::device");
  static_assert(std::is_const_v<Needed> || !std::is_const_v<Given>,
                "opkiln: an output cannot be a view of const elements");
}

template <class Dtype>
using void_like = std::conditional_t<std::is_const_v<Dtype>, const void, void>;

template <class Dtype>
OPKILN_BY_FLAGS constexpr void* without_const(const Dtype* data) {
  return const_cast<Dtype*>(data);
}

template <class Dtype, class Layout, memory Space>
struct view_argument : basic_any_view<void_like<Dtype>> {
  using erased = basic_any_view<void_like<Dtype>>;

  OPKILN_BY_FLAGS constexpr view_argument() : erased(nullptr, Dtype{}, Layout{}, {}, {}, Space) {}
  OPKILN_BY_FLAGS constexpr view_argument(storage_t<Dtype>* first, const opkiln::shape& size)
      : erased(first, Dtype{}, Layout{}, size) {
    this->space = Space;
  }
  OPKILN_BY_FLAGS constexpr view_argument(storage_t<Dtype>* first, const opkiln::shape& size,
                                          row_stride row)
      : erased(view<Dtype, Layout, Space>(first, size, row)) {}
  OPKILN_BY_FLAGS constexpr view_argument(storage_t<Dtype>* first, const opkiln::shape& size,
                                          const opkiln::strides& steps)
      : erased(view<Dtype, Layout, Space>(first, size, steps)) {}

  template <class GivenDtype, class GivenLayout, memory GivenSpace>
  OPKILN_BY_FLAGS constexpr view_argument(const view<GivenDtype, GivenLayout, GivenSpace>& given)
      : erased(without_const(given.data()), Dtype{}, Layout{}, given.shape(), given.strides(),
               Space) {
    check_elements<Dtype, GivenDtype, Space, GivenSpace>();
    static_assert(std::is_same_v<GivenLayout, Layout>,
                  "opkiln: this view's layout is not the kernel's; convert it with ops::relayout, "
                  "or name a kernel in the view's layout");
  }
};

template <class Dtype, memory Space>
struct filter_argument : basic_any_filter<void_like<Dtype>> {
  using erased = basic_any_filter<void_like<Dtype>>;

  OPKILN_BY_FLAGS constexpr filter_argument() : filter_argument(nullptr, {}) {}
  OPKILN_BY_FLAGS constexpr filter_argument(storage_t<Dtype>* first, const filter_shape& size,
                                            filter_format order = filter_format::oihw,
                                            std::span<const float> channel_scales = {})
      : erased(first, Dtype{}, size, order, channel_scales, Space) {}

  template <class GivenDtype, memory GivenSpace>
  OPKILN_BY_FLAGS constexpr filter_argument(const filter_view<GivenDtype, GivenSpace>& given)
      : erased(without_const(given.data()), Dtype{}, given.shape(), given.format(), given.scales(),
               Space) {
    check_elements<Dtype, GivenDtype, Space, GivenSpace>();
  }
};

template <class Config>
struct typed_arguments {
  using config = Config;
  static constexpr memory space = Config::backend::info.space;

  using src = view_argument<const typename Config::src, typename Config::src_layout, space>;
  using dst = view_argument<typename Config::dst, typename Config::dst_layout, space>;
};

struct erased_arguments {
  using src = any_const_view;
  using dst = any_view;
};

}  // namespace opkiln::detail
