// The demo's kernels fix their options, which the other shims leave to run time.
#include "demo/kernels.hpp"
#include "simt/platform.hpp"

template class opkiln::shim<demo::kernels<simt::backend>::all, simt::backend>;
