// The main property of every backend: it computes what the reference does.
#pragma once

#include "support/subject.hpp"

namespace testing {

// Inside a property: one problem, with random operands, placements and threads.
void require_agreement(const subject& on, const conv_problem& problem, double method_error = 0);

// For each signature and layout, on `cases` random problems of at most about `budget`
// multiplications, and a few much larger. Integers must be equal, floats within a derived bound.
void check_agreement(const subject& on, family kind, role pass, int cases,
                     index_t budget = 200'000);

}  // namespace testing
