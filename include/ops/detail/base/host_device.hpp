// Marks the functions that both host code and GPU kernels call.
#pragma once

#ifdef __NVCC__
#define OPKILN_HOST_DEVICE __host__ __device__
#elif defined(__HIP__)
#define OPKILN_HOST_DEVICE __attribute__((host, device))
#else
#define OPKILN_HOST_DEVICE
#endif
