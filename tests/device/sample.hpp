// A sample of GPU kernels with each operator, layout and element size, for builds that only
// compile.
#pragma once

#include <ops/attention.hpp>
#include <ops/batch_matmul.hpp>
#include <ops/bias.hpp>
#include <ops/conv1x1.hpp>
#include <ops/conv2d.hpp>
#include <ops/conv_transpose.hpp>
#include <ops/copy.hpp>
#include <ops/depthwise.hpp>
#include <ops/elementwise.hpp>
#include <ops/epilogue.hpp>
#include <ops/fused.hpp>
#include <ops/gather.hpp>
#include <ops/kernel_set.hpp>
#include <ops/local.hpp>
#include <ops/map.hpp>
#include <ops/normalization.hpp>
#include <ops/pool.hpp>
#include <ops/preprocess.hpp>
#include <ops/reduce.hpp>
#include <ops/relayout.hpp>
#include <ops/resize.hpp>
#include <ops/rotate.hpp>
#include <ops/softmax.hpp>

namespace sample {

using namespace opkiln;  // NOLINT(google-build-using-namespace)

template <class Backend, class WithLibrary = Backend>
using kernels =
    kernel_set<depthwise<f32, nhwc, Backend>, depthwise<qs8, nchw44, Backend, stride<1>>,
               depthwise<types<i8, i8, i32>, nchw, Backend, stride<2>>,
               depthwise_backward_data<f16, nhwcd4, Backend, window<7>>,
               depthwise_backward_filter<bf16, nchw, Backend>, conv1x1<f32, nchw, WithLibrary>,
               conv1x1<f16, nhwc, WithLibrary>, conv1x1<qa8, nchw16c, Backend>,
               conv1x1_backward_data<bf16, nchw88, Backend>,
               conv1x1_backward_filter<f32, nhwc, WithLibrary>, local<f32, nchw, WithLibrary>,
               local_backward_data<f16, nchw44, Backend>, local_backward_filter<f32, nhwc, Backend>,
               bias_backward<bf16, nchw, Backend>, rotate<u8, nhwc, Backend>,
               relayout<f32, from_to<nchw, nchw44>, Backend>,
               relayout<from_to<u8, qs8>, from_to<nhwc, chwn4>, Backend>,
               relayout<qs4, from_to<nchw, nchw64>, Backend>>;

// The operators that are no seed. Their types fix what they can, to keep them few kernels.
template <class Backend>
using layers =
    mp_list<conv2d<f16, from_to<nchw, nhwc>, Backend, epilogue<fn::gelu<>>>,
            conv_transpose<qs8, nhwc, Backend>, separable<qs8, nhwc, Backend, window<3>, stride<2>>,
            max_pool<qa8, nchw44, Backend>, global_average_pool<f32, nchw, Backend>,
            add<qs8, nhwc, Backend>, softmax<f16, nhwc, Backend>, preprocess<qs8, nhwc, Backend>,
            map<fn::where<arg<0>, fn::pow<arg<1>, number<0.3F>>, fn::sin<arg<1>>>,
                f16(boolean, f32), Backend>,
            opkiln::copy<u8, Backend>, opkiln::reduce<reduction::last_min, arg<0>, i64, Backend>,
            gather<f32, Backend>, resize<u8, Backend>, group_normalization<bf16, Backend>,
            batch_matmul<u8, Backend>, attention<f16, Backend, with_mask>>;

#ifdef OPKILN_WITH_CUBLAS
using on_cuda = kernels<cuda, cuda_with<cublas>>;
#else
using on_cuda = kernels<cuda>;
#endif
using on_hip = kernels<hip>;

// From direct_use.cu: what a file gets that includes the headers and calls a kernel itself.
status rotate_directly_on_cuda();
status rotate_directly_on_hip();

}  // namespace sample
