// A .cu or HIP file that includes all of opkiln beside the vendor's halves, and needs no shim.
#include <type_traits>

#include <ops/ops.hpp>

#include "sample.hpp"

#ifdef __HIP__
#include <hip/hip_fp16.h>

#include <ops/backend/hip.hpp>
using own_backend = opkiln::hip;
#define ROTATE_DIRECTLY rotate_directly_on_hip
#else
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <ops/backend/cuda.hpp>
using own_backend = opkiln::cuda;
#define ROTATE_DIRECTLY rotate_directly_on_cuda
#endif

// A set may have more members than the compiler has levels of recursion.
using many = opkiln::product<opkiln::relayout,
                             opkiln::mp_list<opkiln::i8, opkiln::i16, opkiln::f32, opkiln::f16>,
                             opkiln::supported_layouts<opkiln::relayout>, own_backend>;
static_assert(std::is_same_v<opkiln::kernel_set<many, many>::list, many>);

opkiln::status sample::ROTATE_DIRECTLY() {
  // An empty batch, so that no memory is needed.
  using image = view<f16, nchw, memory::device>;
  return run_rotate<own_backend>(image(nullptr, {0, 1, 2, 3}), image(nullptr, {0, 1, 3, 2}));
}
