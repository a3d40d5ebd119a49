#include "device/platform.hpp"

template class opkiln::shim<
    ops::mp_list<both_kernels<ops::conv1x1>, both_kernels<ops::conv1x1_backward_data>,
                 both_kernels<ops::conv1x1_backward_filter>>,
    own_backend>;
