#include <ops/backend/cpu/elementwise.hpp>
#include <ops/backend/cpu/pool.hpp>
#include <ops/backend/cpu/softmax.hpp>
#include <ops/backend/reference/elementwise.hpp>
#include <ops/backend/reference/pool.hpp>
#include <ops/backend/reference/softmax.hpp>

#include "support/all_kernels.hpp"

template ops::result<ops::any_plan<ops::activate>> testing::plan_on<ops::activate>(
    engine, ops::signature, ops::layout_pair, const problem_of<ops::activate>&);
template ops::result<ops::any_plan<ops::add>> testing::plan_on<ops::add>(
    engine, ops::signature, ops::layout_pair, const problem_of<ops::add>&);
template ops::result<ops::any_plan<ops::multiply>> testing::plan_on<ops::multiply>(
    engine, ops::signature, ops::layout_pair, const problem_of<ops::multiply>&);
template ops::result<ops::any_plan<ops::quantize>> testing::plan_on<ops::quantize>(
    engine, ops::signature, ops::layout_pair, const problem_of<ops::quantize>&);
template ops::result<ops::any_plan<ops::dequantize>> testing::plan_on<ops::dequantize>(
    engine, ops::signature, ops::layout_pair, const problem_of<ops::dequantize>&);
template ops::result<ops::any_plan<ops::max_pool>> testing::plan_on<ops::max_pool>(
    engine, ops::signature, ops::layout_pair, const problem_of<ops::max_pool>&);
template ops::result<ops::any_plan<ops::average_pool>> testing::plan_on<ops::average_pool>(
    engine, ops::signature, ops::layout_pair, const problem_of<ops::average_pool>&);
template ops::result<ops::any_plan<ops::global_max_pool>> testing::plan_on<ops::global_max_pool>(
    engine, ops::signature, ops::layout_pair, const problem_of<ops::global_max_pool>&);
template ops::result<ops::any_plan<ops::global_average_pool>>
testing::plan_on<ops::global_average_pool>(engine, ops::signature, ops::layout_pair,
                                           const problem_of<ops::global_average_pool>&);
template ops::result<ops::any_plan<ops::softmax>> testing::plan_on<ops::softmax>(
    engine, ops::signature, ops::layout_pair, const problem_of<ops::softmax>&);
