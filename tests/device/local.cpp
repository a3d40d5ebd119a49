#include "device/platform.hpp"

template class opkiln::shim<
    ops::mp_list<both_kernels<ops::local>, own_kernels<ops::local_backward_data>,
                 own_kernels<ops::local_backward_filter>>,
    own_backend>;
