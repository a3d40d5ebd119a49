// A stand-in for libcublasLt, behind its real header. It multiplies on the executor's stream, and
// refuses whatever the cuBLAS manual forbids.
#pragma once

#include <cublasLt.h>

namespace simt {

struct cublas_double {
  // What it is told to do.
  bool finds_algorithms = true;
  cublasStatus_t matmul_status = CUBLAS_STATUS_SUCCESS;
  // What it has seen.
  int products = 0;
  int products_with_bias = 0;
  int products_with_addend = 0;
  cublasComputeType_t last_compute = CUBLAS_COMPUTE_64F;
};
inline cublas_double the_cublas;

}  // namespace simt
