// Checking that a convolution's error does not grow with the length of its sums.
#pragma once

#include <functional>
#include <random>

#include "support/check.hpp"
#include "support/conv_run.hpp"
#include "support/threads.hpp"

namespace testing {

// Where each block has an exact sum, what remains is to add a vector's lanes and to scale.
inline constexpr double long_sum_roundings = 6;

// With whole numbers, both ends included.
inline void fill_from_range(const test_tensor& tensor, unsigned lowest, unsigned highest) {
  std::minstd_rand random(pick_seed());
  tensor.fill([&](const ops::shape&) {
    return static_cast<double>(lowest + (random() % (highest - lowest + 1)));
  });
}

// Inside a property. Products are whole and below 2^12, so the reference is exact, and so is an f32
// sum of 2^12 of them. A longer plain sum is not. `alter` may change the input.
inline void require_long_sums(const subject& on, const conv_problem& problem,
                              const std::function<void(const test_tensor&)>& alter = {}) {
  note(problem.describe());
  conv_operands operands(problem, ops::filter_format::oihw, pick_placement);
  for (const test_tensor* each : {&operands.input, &operands.output, &operands.filter}) {
    if (each != &operands.result()) fill_from_range(*each, 48, 63);
  }
  if (problem.pass == role::forward) fill_from_range(operands.add_bias(), 1000, 4000);
  if (alter) alter(operands.input);
  racing_executor threads(3);
  require_success(run_conv(on, operands, {.threads = threads}));
  const test_tensor got = operands.take_result();
  require_success(run_conv(subject_of(engine::reference), operands));
  require_close(got, operands.result(), {0, long_sum_roundings * 0x1p-24});
}

}  // namespace testing
