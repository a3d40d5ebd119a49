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

// GPU threads call the functions that the CPU's kernels do.
namespace {

namespace fn = opkiln::fn;
using opkiln::arg;

struct softsign {
  template <class V>
  OPKILN_FUNCTION static V apply(V x) {
    return x / (1 + opkiln::abs(x));
  }
};

}  // namespace

// A template, so that the two vendors' copies have different names.
template <class Backend>
__global__ void call_functions(const float* from, float* to, int* codes) {
  using gated =
      fn::mul<fn::call<softsign, arg<0>>, fn::gelu<fn::add<arg<1>, opkiln::number<0.5F>>>>;
  using rare = fn::where<fn::less<>, fn::pow<fn::sin<>, fn::fmod<>>, fn::softplus<fn::tanh<>>>;
  using coded =
      fn::code<opkiln::i8, fn::cast<opkiln::f16, fn::silu<>>, fn::cast<opkiln::i32, arg<1>>>;
  const unsigned i = threadIdx.x;
  to[i] = gated::apply(from[i], to[i]) + rare::apply(from[i], to[i]);
  codes[i] = coded::apply(from[i], to[i]);
}
template __global__ void call_functions<own_backend>(const float*, float*, int*);

opkiln::status sample::ROTATE_DIRECTLY() {
  // An empty batch, so that no memory is needed.
  using image = view<f16, nchw, memory::device>;
  return run_rotate<own_backend>(image(nullptr, {0, 1, 2, 3}), image(nullptr, {0, 1, 3, 2}));
}
