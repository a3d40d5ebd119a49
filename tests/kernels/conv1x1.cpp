#include <ops/backend/cpu/conv1x1.hpp>
#include <ops/backend/reference/convolution.hpp>

#include "support/all_kernels.hpp"

template ops::result<ops::any_plan<ops::conv1x1>> testing::plan_on<ops::conv1x1>(
    engine, ops::signature, ops::layout_pair, const problem_of<ops::conv1x1>&);
template ops::result<ops::any_plan<ops::conv1x1_backward_data>>
testing::plan_on<ops::conv1x1_backward_data>(engine, ops::signature, ops::layout_pair,
                                             const problem_of<ops::conv1x1_backward_data>&);
template ops::result<ops::any_plan<ops::conv1x1_backward_filter>>
testing::plan_on<ops::conv1x1_backward_filter>(engine, ops::signature, ops::layout_pair,
                                               const problem_of<ops::conv1x1_backward_filter>&);
