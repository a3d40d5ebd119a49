// The kernels that the GPU benchmark races.
#pragma once

#include <ops/conv1x1.hpp>
#include <ops/depthwise.hpp>
#include <ops/kernel_set.hpp>
#include <ops/local.hpp>
#include <ops/relayout.hpp>
#include <ops/rotate.hpp>

namespace gpu_bench {

using namespace opkiln;  // NOLINT(google-build-using-namespace)

using own = cuda;
using with_library = cuda_with<cublas>;
using layouts = mp_list<nchw, nhwc, nchw44>;
using floats = mp_list<f32, f16>;
using others = mp_list<nhwc, nchw44, nhwcd4, nchw16c>;

using kernels = kernel_set<product<depthwise, mp_list<f32, f16, qs8>, layouts, own>,
                           product<depthwise_backward_data, floats, layouts, own>,
                           product<depthwise_backward_filter, floats, layouts, own>,
                           product<conv1x1, mp_list<f32, f16, qs8>, layouts, with_library>,
                           product<local, floats, layouts, with_library>,
                           product<rotate, mp_list<u8, f16, f32>, nhwc, own>,
                           product<relayout, mp_list<i8, f16, f32>,
                                   boost::mp11::mp_product<from_to, mp_list<nchw>, others>, own>,
                           product<relayout, mp_list<i8, f16, f32>,
                                   boost::mp11::mp_product<from_to, others, mp_list<nchw>>, own>>;

}  // namespace gpu_bench
