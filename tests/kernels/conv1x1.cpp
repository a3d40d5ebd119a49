#include <ops/backend/cpu/conv1x1.hpp>
#include <ops/backend/cpu/conv2d.hpp>
#include <ops/backend/cpu/conv_transpose.hpp>
#include <ops/backend/reference/convolution.hpp>

#include "layers/dense_sample.hpp"
#include "support/all_kernels.hpp"

template ops::result<ops::any_plan<ops::conv1x1>> testing::plan_on<ops::conv1x1>(
    engine, ops::signature, ops::layout_pair, const problem_of<ops::conv1x1>&);
template ops::result<ops::any_plan<ops::conv1x1_backward_data>>
testing::plan_on<ops::conv1x1_backward_data>(engine, ops::signature, ops::layout_pair,
                                             const problem_of<ops::conv1x1_backward_data>&);
template ops::result<ops::any_plan<ops::conv1x1_backward_filter>>
testing::plan_on<ops::conv1x1_backward_filter>(engine, ops::signature, ops::layout_pair,
                                               const problem_of<ops::conv1x1_backward_filter>&);
template bool testing::prepare_on<ops::conv1x1>(engine, ops::detail::conv_spec&);

template ops::result<ops::any_plan<ops::conv2d>> testing::plan_on<ops::conv2d>(
    engine, ops::signature, ops::layout_pair, const problem_of<ops::conv2d>&);
template ops::result<ops::any_plan<ops::fully_connected>> testing::plan_on<ops::fully_connected>(
    engine, ops::signature, ops::layout_pair, const problem_of<ops::fully_connected>&);

ops::result<ops::any_plan<ops::conv2d>> testing::plan_winograd(engine which, int tile,
                                                               ops::signature types,
                                                               ops::layout_pair layout,
                                                               const ops::conv2d_problem& problem) {
  return on_backend_of<ops::conv2d>(
      which,
      [&]<class Backend>(Backend backend) -> ops::result<ops::any_plan<ops::conv2d>> {
        if constexpr (Backend::info.space == ops::memory::host) {
          const ops::kernel_key key{types, layout, backend};
          return tile == 2 ? winograd_sample<Backend, 2>::template plan<ops::conv2d>(key, problem)
                           : winograd_sample<Backend, 4>::template plan<ops::conv2d>(key, problem);
        } else {
          return ops::status(ops::errc::missing_kernel);
        }
      },
      []() -> ops::result<ops::any_plan<ops::conv2d>> {
        return ops::status(ops::errc::unsupported_cpu);
      });
}

template ops::result<ops::any_plan<ops::conv_transpose>> testing::plan_on<ops::conv_transpose>(
    engine, ops::signature, ops::layout_pair, const problem_of<ops::conv_transpose>&);
