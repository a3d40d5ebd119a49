// Layouts that a user describes. Host kernels read the axis order from the strides, so such a
// layout goes wherever a built-in one of its kind does.
#pragma once

#include <boost/mp11/algorithm.hpp>
#include <string_view>
#include <type_traits>

#include <ops/kernel_key.hpp>
#include <ops/layout.hpp>

namespace opkiln::detail {

template <class Tag>
concept own_layout = layout_tag<Tag> && !boost::mp11::mp_contains<all_layouts, Tag>::value;

// A layout is known by its name, so that may not be a built-in one's.
template <class... BuiltIn>
consteval bool is_sound(const layout_description& own, boost::mp11::mp_list<BuiltIn...> /*all*/) {
  for (const char axis : {'n', 'c', 'h', 'w'}) {
    int times = 0;
    for (const char each : own.order) times += each == axis ? 1 : 0;
    if (times != 1) return false;
  }
  return own.order.size() == 4 && ((own.block == BuiltIn::info.block) || ...) &&
         ((own.id != BuiltIn::info.id) && ...);
}

template <class Tag>
concept unsound_layout = own_layout<Tag> && !is_sound(Tag::info, all_layouts{});

// What stands for a layout in an operator's list.
template <class Tag>
struct built_in_like {
  using type = Tag;
};
template <own_layout Tag>
  requires(!unsound_layout<Tag>)
struct built_in_like<Tag> {
  using type = boost::mp11::mp_cond<boost::mp11::mp_bool<Tag::info.order[0] != 'n'>, chwn4,
                                    boost::mp11::mp_bool<(Tag::info.block > 16)>, nchw64,
                                    boost::mp11::mp_bool<(Tag::info.block > 1)>, nchw44,
                                    std::true_type, nchw>;
};

// `Layouts` is whatever a kernel was given, with one layout made into a `from_to`.
template <class Layouts>
struct layout_facts {
  static constexpr bool has_unsound = false;
  template <class Listed>
  static constexpr bool is_among = false;
};
template <class Src, class Dst>
struct layout_facts<from_to<Src, Dst>> {
  static constexpr bool has_unsound = unsound_layout<Src> || unsound_layout<Dst>;
  // Two layouts may have one stand-in, and yet need an operator that converts.
  template <class Listed>
  static constexpr bool is_among =
      boost::mp11::mp_contains<Listed, from_to<typename built_in_like<Src>::type,
                                               typename built_in_like<Dst>::type>>::value &&
      (std::is_same_v<Src, Dst> || boost::mp11::mp_contains<Listed, from_to<nchw, nhwc>>::value);
};

}  // namespace opkiln::detail
