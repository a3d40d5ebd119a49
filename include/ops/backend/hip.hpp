// The HIP backend of every operator, for files that hipcc compiles.
#pragma once

#ifndef __HIP__
#error "opkiln: only hipcc compiles <ops/backend/hip.hpp>; other files link to an ops::shim"
#endif

#include <ops/backend/hip/device.hpp>
#include <ops/backend/hip/runtime.hpp>
// The kernels come after the vocabulary that they are written in.
#include <ops/backend/gpu/all.hpp>
