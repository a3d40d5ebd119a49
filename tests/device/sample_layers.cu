#include "sample.hpp"

#if defined(__HIP__)
#include <ops/backend/hip.hpp>
template class opkiln::shim<sample::layers<opkiln::hip>, opkiln::hip>;
#else
#include <ops/backend/cuda.hpp>
template class opkiln::shim<sample::layers<opkiln::cuda>, opkiln::cuda>;
#endif
