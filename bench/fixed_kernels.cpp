#include "fixed_kernels.hpp"

#include <ops/backend/cpu/depthwise.hpp>

namespace bench {
namespace {

template <class Isa>
using fixed_kernels =
    ops::kernel_set<ops::product<ops::depthwise, ops::f32, ops::nchw16c, ops::cpu_with<Isa>,
                                 ops::mp_list<ops::window<3>, ops::window<5>, ops::window<7>>,
                                 ops::mp_list<ops::stride<1>, ops::stride<2>>, ops::identity>>;

}  // namespace

ops::result<ops::any_plan<ops::depthwise>> plan_fixed(testing::engine isa, ops::dtype type,
                                                      const ops::depthwise_problem& problem) {
  const ops::kernel_key key{type, ops::nchw16c{}, ops::cpu{}};
  if (isa == testing::engine::portable)
    return fixed_kernels<ops::isa::portable>::plan<ops::depthwise>(key, problem);
  if (isa == testing::engine::avx2 || isa == testing::engine::avx_vnni)
    return fixed_kernels<ops::isa::avx2>::plan<ops::depthwise>(key, problem);
  return fixed_kernels<ops::isa::avx512>::plan<ops::depthwise>(key, problem);
}

}  // namespace bench
