#include <ops/backend/cpu/bias.hpp>
#include <ops/backend/cpu/local.hpp>
#include <ops/backend/reference/bias.hpp>
#include <ops/backend/reference/convolution.hpp>

#include "support/all_kernels.hpp"

template ops::result<ops::any_plan<ops::local>> testing::plan_on<ops::local>(
    engine, ops::signature, ops::layout_pair, const problem_of<ops::local>&);
template ops::result<ops::any_plan<ops::local_backward_data>>
testing::plan_on<ops::local_backward_data>(engine, ops::signature, ops::layout_pair,
                                           const problem_of<ops::local_backward_data>&);
template ops::result<ops::any_plan<ops::local_backward_filter>>
testing::plan_on<ops::local_backward_filter>(engine, ops::signature, ops::layout_pair,
                                             const problem_of<ops::local_backward_filter>&);
template ops::result<ops::any_plan<ops::bias_backward>> testing::plan_on<ops::bias_backward>(
    engine, ops::signature, ops::layout_pair, const problem_of<ops::bias_backward>&);
