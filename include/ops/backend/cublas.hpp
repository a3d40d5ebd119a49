// The CUDA backend with what `cuda_with<cublas>` needs. Link libcublasLt.
#pragma once

#include <ops/backend/cuda.hpp>
#include <ops/backend/cuda/cublas_lt.hpp>
