// The dense convolutions have 432 kernels each, but only their movers depend on the layouts.
#pragma once

#include <type_traits>

#include <ops/conv2d.hpp>
#include <ops/conv_transpose.hpp>
#include <ops/fully_connected.hpp>
#include <ops/kernel_set.hpp>

#include "support/engine.hpp"

namespace testing {

// Every signature in one layout, and each layout on either side at each size of element.
template <template <class, class, class, class...> class Operator, class Backend>
using dense_sample =
    ops::kernel_set<ops::product<Operator, ops::supported_types<Operator>, ops::nhwc, Backend>,
                    ops::product<Operator, ops::mp_list<ops::f32, ops::f16, ops::qs8>,
                                 ops::mp_list<ops::nchw, ops::from_to<ops::nchw, ops::nchw16c>,
                                              ops::from_to<ops::nchw, ops::nchw44>, ops::nchw16c,
                                              ops::from_to<ops::nhwcd4, ops::nchw88>,
                                              ops::from_to<ops::nchw88, ops::nhwcd4>,
                                              ops::from_to<ops::nchw44, ops::nhwc>>,
                                 Backend>>;

// Its movers and epilogues are those of the other methods.
template <class Backend, int Tile>
using winograd_sample = ops::kernel_set<
    ops::product<ops::conv2d,
                 std::conditional_t<Tile == 2, ops::mp_list<ops::f32, ops::qs8, ops::qa8, ops::i8>,
                                    ops::mp_list<ops::f32, ops::f16>>,
                 ops::nhwc, Backend, ops::winograd<Tile>>,
    ops::product<ops::conv2d, ops::f32,
                 ops::mp_list<ops::nchw16c, ops::from_to<ops::nchw, ops::nchw44>>, Backend,
                 ops::winograd<Tile>>>;
ops::result<ops::any_plan<ops::conv2d>> plan_winograd(engine which, int tile, ops::signature types,
                                                      ops::layout_pair layout,
                                                      const ops::conv2d_problem& problem);

// It has conv2d's movers, so fewer layouts will do.
template <class Backend>
using transposed_sample = ops::kernel_set<
    ops::product<ops::conv_transpose, ops::supported_types<ops::conv_transpose>, ops::nhwc,
                 Backend>,
    ops::product<ops::conv_transpose, ops::mp_list<ops::f32, ops::qs8>,
                 ops::mp_list<ops::nchw, ops::nchw16c, ops::from_to<ops::nchw, ops::nchw44>>,
                 Backend>>;

// Of support/all_kernels.hpp. A test that included that would compile every kernel that it plans.
template <template <class, class, class, class...> class Operator, class Backend>
struct kernels_under_test;
template <class Backend>
struct kernels_under_test<ops::conv2d, Backend> : dense_sample<ops::conv2d, Backend> {};
template <class Backend>
struct kernels_under_test<ops::fully_connected, Backend>
    : dense_sample<ops::fully_connected, Backend> {};
template <class Backend>
struct kernels_under_test<ops::conv_transpose, Backend> : transposed_sample<Backend> {};

}  // namespace testing
