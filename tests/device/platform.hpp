// The platform of whichever compiler reads a shim: one set of shims serves all three.
#pragma once

#include "support/all_kernels.hpp"

#if defined(__HIP__)
#include <ops/backend/hip.hpp>
using own_backend = opkiln::hip;
#elif defined(__CUDACC__)
#include <ops/backend/cuda.hpp>
using own_backend = opkiln::cuda;
template <class Library>
using own_backend_with = opkiln::cuda_with<Library>;
#else
#include "simt/platform.hpp"
using own_backend = simt::backend;
template <class Library>
using own_backend_with = simt::backend_with<Library>;
#endif

#ifdef OPKILN_WITH_CUBLAS
#include <ops/backend/cuda/cublas_lt.hpp>
using library_backend = own_backend_with<opkiln::cublas>;
#else
using library_backend = own_backend;
#endif

template <template <class, class, class, class...> class Operator>
using own_kernels = typename testing::kernels_under_test<Operator, own_backend>::list;
// For the operators that can use a library.
template <template <class, class, class, class...> class Operator>
using both_kernels = ops::mp_list<own_kernels<Operator>, ops::every<Operator, library_backend>>;
