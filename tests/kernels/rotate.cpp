#include <ops/backend/cpu/rotate.hpp>
#include <ops/backend/reference/rotate.hpp>

#include "support/all_kernels.hpp"

template ops::result<ops::any_plan<ops::rotate>> testing::plan_on<ops::rotate>(
    engine, ops::signature, ops::layout_pair, const problem_of<ops::rotate>&);
