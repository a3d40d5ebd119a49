#include "device/platform.hpp"

template class opkiln::shim<
    ops::mp_list<own_kernels<ops::depthwise_backward_filter>, own_kernels<ops::bias_backward>>,
    own_backend>;
