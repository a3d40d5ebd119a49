#include "device/platform.hpp"

template class opkiln::shim<
    ops::mp_list<both_kernels<ops::conv1x1>, both_kernels<ops::conv1x1_backward_data>,
                 both_kernels<ops::conv1x1_backward_filter>>,
    own_backend>;
#ifdef OPKILN_WITH_CUBLAS
template class opkiln::shim<ops::conv1x1<ops::f32, ops::nhwc, own_backend_with<ops::cublas_tf32>>,
                            own_backend>;
#endif
