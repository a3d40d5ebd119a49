#include "device/platform.hpp"
#include "layers/dense_sample.hpp"

template class opkiln::shim<
    ops::mp_list<own_kernels<ops::conv2d>, own_kernels<ops::conv_transpose>,
                 own_kernels<ops::fully_connected>,
                 testing::dense_sample<ops::fully_connected, library_backend>,
                 testing::dense_sample<ops::conv2d, library_backend>,
                 testing::transposed_sample<library_backend>>,
    own_backend>;
