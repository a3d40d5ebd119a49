// One kernel for each path through the operators on arrays and the options of conv2d. It is only
// compiled: test_flags.py reads its machine code.
#include <cstdint>

#include <ops/ops.hpp>

#ifndef ISA
#define ISA avx512_vnni
#endif

namespace array_paths {
namespace {

using namespace opkiln;  // NOLINT(google-build-using-namespace)

template <class Kernel, class... Elements>
bool runs(Elements*... arrays) {
  const auto plan = Kernel::plan({});
  return plan && plan->run(arrays...);
}

template <class On>
bool runs_each(const float* x, const std::int64_t* places, float* y) {
  return runs<map<fn::mul<fn::gelu<arg<0>>, fn::pow<>>, f32, On>>(x, x, y) &&
         runs<opkiln::copy<f32, On>>(x, y) &&
         runs<opkiln::reduce<reduction::mean, arg<0>, f32, On>>(x, y) &&
         runs<gather<f32, On>>(x, places, y) && runs<resize<f32, On>>(x, y) &&
         runs<layer_normalization<f32, On>>(x, x, x, y) &&
         runs<group_normalization<f32, On>>(x, x, x, y) && runs<batch_matmul<f32, On>>(x, x, y) &&
         runs<attention<f32, On>>(x, x, x, y) && conv_transpose<f32, nhwc, On>::plan({}) &&
         conv2d<f32, nhwc, On, winograd<4>, epilogue<fn::tanh<>>>::plan({});
}

}  // namespace

bool runs_on_both(const float* x, const std::int64_t* places, float* y) {
  return runs_each<cpu_with<isa::ISA>>(x, places, y) && runs_each<reference>(x, places, y);
}

}  // namespace array_paths
