// The demo's six kernels, on any backend.
#pragma once

#include <ops/conv1x1.hpp>
#include <ops/depthwise.hpp>
#include <ops/kernel_set.hpp>
#include <ops/local.hpp>
#include <ops/relayout.hpp>
#include <ops/rotate.hpp>

#include "look.hpp"

namespace ops = opkiln;

namespace demo {

template <class Backend>
struct kernels {
  using turner = ops::rotate<ops::u8, ops::nhwc, Backend, ops::rotated<ops::rotation::clockwise>>;
  using importer =
      ops::relayout<ops::from_to<ops::u8, ops::f32>, ops::from_to<ops::nhwc, ops::nchw44>, Backend>;
  using edge_finder = ops::depthwise<ops::f32, ops::nchw44, Backend, ops::window<edge_window>,
                                     ops::stride<1>, ops::relu>;
  using mixer = ops::conv1x1<ops::f32, ops::nchw44, Backend, ops::relu>;
  using blurrer =
      ops::local<ops::f32, ops::nchw44, Backend, ops::window<blur_window>, ops::identity>;
  using exporter =
      ops::relayout<ops::from_to<ops::f32, ops::u8>, ops::from_to<ops::nchw44, ops::nhwc>, Backend>;
  using all = ops::kernel_set<turner, importer, edge_finder, mixer, blurrer, exporter>;
};

}  // namespace demo
