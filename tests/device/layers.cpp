#include "device/platform.hpp"

template <class Dtype, class Layout>
using camera = ops::preprocess<Dtype, Layout, own_backend>;

template class opkiln::shim<
    ops::mp_list<own_kernels<ops::activate>, own_kernels<ops::add>, own_kernels<ops::multiply>,
                 own_kernels<ops::quantize>, own_kernels<ops::dequantize>,
                 own_kernels<ops::max_pool>, own_kernels<ops::average_pool>,
                 own_kernels<ops::global_max_pool>, own_kernels<ops::global_average_pool>,
                 own_kernels<ops::softmax>, camera<ops::f32, ops::nchw>,
                 camera<ops::qs8, ops::nhwc>, camera<ops::qa8, ops::nhwcd4>,
                 camera<ops::f16, ops::nchw88>>,
    own_backend>;
