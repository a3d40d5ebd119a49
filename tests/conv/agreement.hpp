// The main property of every backend: it computes what the reference does.
#pragma once

#include "support/subject.hpp"

namespace testing {

// How a method departs from the plain sum.
struct method_traits {
  double error = 0;
  bool spreads_nan = false;
};

// Inside a property: one problem, with random operands, placements and threads.
void require_agreement(const subject& on, const conv_problem& problem, method_traits method = {});

// For each signature and layout, on `cases` random problems of at most about `budget`
// multiplications, and a few much larger. Integers must be equal, floats within a derived bound.
void check_agreement(const subject& on, family kind, role pass, int cases,
                     index_t budget = 200'000);

}  // namespace testing
