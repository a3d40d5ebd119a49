#include <ops/backend/cublas.hpp>

#include "kernels.hpp"

template class opkiln::shim<gpu_bench::kernels, opkiln::cuda>;
