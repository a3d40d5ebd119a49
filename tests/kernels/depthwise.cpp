#include <ops/backend/cpu/depthwise.hpp>
#include <ops/backend/reference/convolution.hpp>

#include "support/all_kernels.hpp"

template ops::result<ops::any_plan<ops::depthwise>> testing::plan_on<ops::depthwise>(
    engine, ops::signature, ops::layout_pair, const problem_of<ops::depthwise>&);
template ops::result<ops::any_plan<ops::depthwise_backward_data>>
testing::plan_on<ops::depthwise_backward_data>(engine, ops::signature, ops::layout_pair,
                                               const problem_of<ops::depthwise_backward_data>&);
template ops::result<ops::any_plan<ops::depthwise_backward_filter>>
testing::plan_on<ops::depthwise_backward_filter>(engine, ops::signature, ops::layout_pair,
                                                 const problem_of<ops::depthwise_backward_filter>&);
template bool testing::prepare_on<ops::depthwise>(engine, ops::detail::conv_spec&);
