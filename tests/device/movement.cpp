#include "device/platform.hpp"
#include "support/relayout_sample.hpp"

template class opkiln::shim<
    ops::mp_list<testing::relayout_sample<own_backend>, own_kernels<ops::rotate>>, own_backend>;
