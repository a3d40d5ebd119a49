// What the tests of operators without weights share.
#pragma once

#include <array>
#include <cstdint>

#include <ops/layout.hpp>
#include <ops/quantization.hpp>

#include "support/check.hpp"
#include "support/guarded_buffer.hpp"
#include "support/subject.hpp"
#include "support/test_tensor.hpp"
#include "support/threads.hpp"

namespace testing {

inline ops::quantizer pick_codes(ops::dtype type) {
  if (!type.is_quantized()) return {};
  // Powers of two make ties.
  const float scale = one_in(2) ? 1.0F / static_cast<float>(8 << pick(0, 3))
                                : static_cast<float>(pick(10, 90)) / 1000;
  return {scale, static_cast<std::int32_t>(pick(type.lowest(), type.highest()))};
}

inline ops::shape pick_tensor_shape() {
  if (one_in(12)) return {1, pick(1, 40), pick(20, 40), pick(20, 60)};
  const index_t channels = one_in(2) ? pick(1, 70) : pick_from(std::array{1, 4, 8, 16, 32, 64});
  return {pick(1, 3), channels, pick(1, 7), pick(1, 20)};
}

inline test_tensor pick_tensor(ops::dtype type, ops::layout order, const ops::shape& size) {
  test_tensor made(type, order, size, pick_placement());
  made.randomize(pick_seed());
  note(made.describe());
  return made;
}

// `steps` roundings of f32 apart, and then maybe rounded to neighbours.
inline tolerance within_roundings(ops::dtype type, double steps) {
  if (!type.is_float() || steps == 0) return {};
  const double own = type == ops::f32{} ? 0 : type == ops::f16{} ? 0x1p-10 : 0x1p-7;
  return {(steps + 1) * 0x1p-24, (steps * 0x1p-24) + own};
}

// Runs a plan with a guarded workspace, and maybe threads. `dst` may be one of the inputs.
template <class Plan, class... Inputs>
void run_into(engine which, const Plan& plan, const test_tensor& dst, const Inputs&... inputs) {
  racing_executor threads(static_cast<int>(pick(1, 3)));
  const guarded_buffer workspace(plan.workspace_bytes(threads.workers()), guard::end, 0);
  const auto stage = stage_of(which);
  const ops::any_view output = stage->view_of(dst);
  require_success(stage->finished(plan.run((&inputs == &dst ? output : stage->view_of(inputs))...,
                                           output, stage->lend(workspace.bytes(), threads))));
  require(dst.gaps_are_untouched() && workspace.slack_is_intact(), "wrote out of bounds");
}

template <class Plan, class... Inputs>
test_tensor result_of(engine which, const ops::result<Plan>& plan, const Inputs&... inputs) {
  require_success(plan);
  test_tensor dst(plan->key().types.dst, plan->key().layout.dst, plan->output_shape(),
                  pick_placement());
  run_into(which, *plan, dst, inputs...);
  return dst;
}

}  // namespace testing
