// The CUDA backend of every operator, for files that nvcc compiles.
#pragma once

#ifndef __CUDACC__
#error "opkiln: only nvcc compiles <ops/backend/cuda.hpp>; other files link to an ops::shim"
#endif

#include <ops/backend/cuda/device.hpp>
#include <ops/backend/cuda/runtime.hpp>
// The kernels come after the vocabulary that they are written in.
#include <ops/backend/gpu/all.hpp>
