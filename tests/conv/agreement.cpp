#include "conv/agreement.hpp"

#include <algorithm>
#include <cmath>
#include <string>

#include "conv/generate.hpp"
#include "support/check.hpp"
#include "support/threads.hpp"

namespace testing {
namespace {

constexpr double unit_roundoff = 0x1p-24;

// K terms of at most T and three addends of at most 1, rounded once each and added in any order,
// are off by less than (K + 4) * u * (K * T + 3). The reference's own rounding is one more.
double error_of_sum(const random_operands& given) {
  if (given.sums_are_exact) return 0;
  const conv_problem& problem = given.operands.problem;
  double largest_term = 1;
  if (problem.types.src.is_quantized()) {
    float scale = problem.quantization.filter.scale;
    for (const float each : given.operands.filter_scales) scale = std::max(scale, each);
    largest_term = 255.0 * 128 * problem.quantization.src.scale * scale;
  }
  const auto length = static_cast<double>(problem.sum_length());
  return (length + 5) * unit_roundoff * ((length * largest_term) + 3);
}

tolerance tolerance_of(const random_operands& given, double method_error) {
  const conv_problem& problem = given.operands.problem;
  const ops::dtype dst = problem.types.dst;
  if (!dst.is_float()) return {};
  tolerance allowed{error_of_sum(given) + method_error, 0};
  if (problem.activation.function > ops::activation::kind::clamp) {
    // No activation is steeper than 1.5, and each takes a few roundings of its own.
    allowed = {(1.5 * allowed.absolute) + (8 * unit_roundoff), 8 * unit_roundoff};
  }
  if (allowed.absolute > 0 && dst.bits() == 16) {
    // Two values that differ at all may round to neighbours.
    allowed.relative += dst == ops::f16{} ? 0x1p-10 : 0x1p-7;
    allowed.absolute = (allowed.absolute * (1 + allowed.relative)) + 0x1p-24;
  }
  return allowed;
}

}  // namespace

void require_agreement(const subject& on, const conv_problem& problem, method_traits method) {
  random_operands given = pick_operands(problem, !method.spreads_nan);
  racing_executor threads(one_in(3) ? static_cast<int>(pick(2, 5)) : 1);
  note(std::to_string(threads.workers()) + " worker(s)");
  run_options options = pick_run_options();
  options.threads = threads;

  // The subject goes first, so that an input that it changes spoils the comparison.
  require_success(run_conv(on, given.operands, options));
  const test_tensor got = given.operands.take_result();
  require_success(run_conv(subject_of(engine::reference), given.operands));
  require_close(got, given.operands.result(), tolerance_of(given, method.error));
}

void check_agreement(const subject& on, family kind, role pass, int cases, index_t budget) {
  check_each_kernel(kind, pass, cases, [&](const conv_problem& kernel) {
    require_agreement(on, pick_epilogue(pick_geometry(kernel, one_in(16) ? 20 * budget : budget)));
  });
}

}  // namespace testing
