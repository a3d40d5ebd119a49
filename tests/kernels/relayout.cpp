#include <ops/backend/cpu/relayout.hpp>
#include <ops/backend/reference/relayout.hpp>

#include "support/all_kernels.hpp"
#include "support/relayout_sample.hpp"

template <class Backend>
struct testing::kernels_under_test<ops::relayout, Backend> : relayout_sample<Backend> {};

template ops::result<ops::any_plan<ops::relayout>> testing::plan_on<ops::relayout>(
    engine, ops::signature, ops::layout_pair, const problem_of<ops::relayout>&);
