// The only file of the GPU demo that nvcc or hipcc compiles.
#include "kernels.hpp"

#ifdef __HIP__
#include <ops/backend/hip.hpp>
template class opkiln::shim<demo::kernels<ops::hip>::all, ops::hip>;
#else
#include <ops/backend/cuda.hpp>
template class opkiln::shim<demo::kernels<ops::cuda>::all, ops::cuda>;
#endif
