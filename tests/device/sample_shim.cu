#include "sample.hpp"

#if defined(__HIP__)
#include <ops/backend/hip.hpp>
template class opkiln::shim<sample::on_hip, opkiln::hip>;
#else
#ifdef OPKILN_WITH_CUBLAS
#include <ops/backend/cublas.hpp>
#else
#include <ops/backend/cuda.hpp>
#endif
template class opkiln::shim<sample::on_cuda, opkiln::cuda>;
#endif
