#include "device/platform.hpp"

template class opkiln::shim<
    ops::mp_list<own_kernels<ops::depthwise>, own_kernels<ops::depthwise_backward_data>,
                 own_kernels<ops::separable>, own_kernels<ops::inverted_residual>>,
    own_backend>;
