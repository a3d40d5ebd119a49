// Bad problems and arguments get an error that names the cause, and nothing is written.
#include <cmath>
#include <cstddef>
#include <functional>
#include <limits>
#include <span>
#include <vector>

#include "support/check.hpp"
#include "support/conv_run.hpp"
#include "support/threads.hpp"

namespace {

using namespace testing;  // NOLINT(google-build-using-namespace)
using enum ops::errc;

constexpr index_t huge = std::numeric_limits<index_t>::max();
const conv_problem good{.types = {ops::qs8{}, ops::qs8{}, ops::qs8{}},
                        .layout = ops::nchw44{},
                        .input = {2, 8, 6, 6},
                        .window = 3,
                        .quantization = {{0.5F}, {0.25F}, {2}}};

using change = std::function<void(conv_problem&)>;

ops::result<any_conv_plan> plan_changed(engine which, const change& edit) {
  conv_problem problem = good;
  edit(problem);
  return subject_of(which).plan_conv(problem);
}

void refuses_bad_problems(engine which) {
  const auto refuses = [&](const change& edit, ops::errc code, const char* words) {
    check_error(plan_changed(which, edit).error(), code, words);
  };
  REQUIRE(plan_changed(which, [](auto&) {}));
  refuses([](auto& p) { p.stride = {1, 0}; }, invalid_problem, "stride: it is 1x0");
  refuses([](auto& p) { p.stride = -2; }, invalid_problem, "stride: it is -2x-2");
  refuses([](auto& p) { p.dilation = 0; }, invalid_problem, "dilation: it is 0x0");
  refuses([](auto& p) { p.window = {1, 0}; }, invalid_problem, "window: it is 1x0");
  refuses([](auto& p) { p.window = {}; }, invalid_problem, "window: give it");
  refuses([](auto& p) { p.input = {1, 1, 1, 1}; }, invalid_problem,
          "it spans 3 along the height, but the input has only 1");
  refuses([](auto& p) { p.padding = {0, -1, 0, 0}; }, invalid_problem,
          "padding: it is -1 and 0 along the width");
  refuses([](auto& p) { p.padding = huge; }, invalid_problem, "must be in [0, 65535]");
  refuses([](auto& p) { p.multiplier = 0; }, invalid_problem, "multiplier: it is 0");
  refuses([](auto& p) { p.input.c = 0; }, invalid_problem, "the channel count is 0");
  refuses([](auto& p) { p.input.n = -1; }, invalid_problem, "the batch is -1");
  refuses([](auto& p) { p.input = {1 << 20, 1 << 20, 1 << 20, 1 << 20}; }, overflow,
          "input: a shape of 1048576x");
  refuses([](auto& p) { p.multiplier = huge; }, overflow, "output: a shape of");
  refuses(
      [](auto& p) { p = {family::conv1x1, role::forward, p.types, p.layout, p.input, 1, 6, 3}; },
      invalid_problem, "groups: it is 3, but must divide the 8 input and 6 output channels");
  refuses([](auto& p) { p.quantization.src.scale = 0; }, invalid_problem,
          "quantization.src: the scale is zero");
  refuses([](auto& p) { p.quantization.dst.scale = NAN; }, invalid_problem,
          "quantization.dst: the scale is NaN");
  refuses([](auto& p) { p.quantization.filter.scale = -1; }, invalid_problem,
          "quantization.filter: the scale is negative");
  refuses([](auto& p) { p.quantization.src.zero_point = 128; }, invalid_problem,
          "the zero point is 128");
  refuses([](auto& p) { p.activation = ops::sigmoid{}; }, invalid_problem, "needs a float output");
  refuses([](auto& p) { p.activation = ops::clamp(1, 0); }, invalid_problem, "low <= high");
  refuses([](auto& p) { p.types.dst = ops::f16{}; }, missing_kernel,
          "ops::types<ops::qs8, ops::qs8, ops::f16>");
}

// A call that succeeds until one of its arguments is changed.
struct call {
  explicit call(engine which, const conv_problem& problem = good)
      : operands(problem),
        plan(*subject_of(which).plan_conv(problem)),
        storage(plan.packed_bytes()),
        scratch(plan.plain_workspace_bytes(2)),
        src(operands.input.view()),
        dst(operands.output.view()),
        filter(operands.filter.view().data, problem.types.weights, problem.filter(),
               operands.format),
        resources{scratch} {}

  [[nodiscard]] ops::status run_packed() {
    const auto weights = plan.pack(filter, bias, storage);
    return weights ? plan.run(src, *weights, added, dst, resources) : weights.error();
  }
  [[nodiscard]] ops::status run_plain() const {
    return plan.run(src, filter, bias, added, dst, resources);
  }

  conv_operands operands;
  any_conv_plan plan;
  std::vector<std::byte> storage;
  std::vector<std::byte> scratch;
  ops::any_view src;
  ops::any_view dst;
  ops::any_filter filter;
  ops::any_const_bias bias{};
  any_conv_plan::addends added{};
  ops::context resources;
};

void check_refusal(call made, const std::function<void(call&)>& edit, ops::errc code,
                   const char* words) {
  edit(made);
  check_error(made.run_packed(), code, words);
  check_error(made.run_plain(), code, words);
  CHECK(made.operands.output.is_untouched());
}

void refuses_bad_arguments(engine which) {
  const auto refuses = [&](const std::function<void(call&)>& edit, ops::errc code,
                           const char* words) { check_refusal(call(which), edit, code, words); };
  REQUIRE(call(which).run_packed());
  REQUIRE(call(which).run_plain());
  refuses([](call& c) { c.src.strides.row = 0; }, invalid_tensor, "src: the row stride is 0");
  refuses([](call& c) { c.dst.strides.batch = -128; }, invalid_tensor,
          "dst: the batch stride is -128");
  refuses([](call& c) { c.dst.strides.pixel = 3; }, invalid_tensor,
          "dst: the pixel stride is 3, but must be at least 4");
  refuses([](call& c) { c.src.strides.plane = huge; }, overflow, "src: a plane stride of");
  refuses([](call& c) { c.src.data = nullptr; }, invalid_tensor, "src: the data pointer is null");
  refuses([](call& c) { c.src.shape.w = 5; }, invalid_tensor,
          "src: the width is 5, but the plan needs 6");
  refuses([](call& c) { c.src.dtype = ops::qa8{}; }, invalid_tensor, "src: the dtype is qa8");
  refuses([](call& c) { c.dst.layout = ops::nhwcd4{}; }, invalid_tensor,
          "dst: the layout is nhwcd4");
  refuses([](call& c) { c.src.space = ops::memory::device; }, invalid_tensor, "needs host memory");
  refuses([](call& c) { c.filter.shape.outputs = 4; }, invalid_tensor,
          "outputs = 4, but the plan needs 8");
  refuses([](call& c) { c.filter.shape.w = 2; }, invalid_tensor, "w = 2, but the plan needs 3");
  refuses([](call& c) { c.bias = {c.storage.data(), ops::qs32{}, 7}; }, invalid_tensor,
          "bias: it has 7 values");
  refuses([](call& c) { c.src.data = c.dst.data; }, overlap, "dst overlaps src");
  refuses([](call& c) { c.added.residual = c.dst; }, invalid_problem,
          "quantization.residual: the scale is zero");
  refuses([](call& c) { c.added.full_bias = c.dst; }, invalid_tensor,
          "addends.full_bias: the dtype is qs8");
  static racing_executor idle(0);
  refuses([](call& c) { c.resources.executor = idle; }, invalid_context, "it has 0 workers");

  const std::vector<float> scales{1, 1, 1, NAN, 1, 1, 1, 1};
  conv_problem problem = good;
  problem.quantization.filter.scale = 0;
  check_refusal(
      call(which, problem), [&](call& c) { c.filter.scales = scales; }, invalid_tensor,
      "the scale of channel 3");
  // An absolute margin would let this pass.
  problem.quantization = {{1e-4F}, {1e-4F}, {1}, {}, 5e-8F};
  check_refusal(call(which, problem), [](call&) {}, invalid_problem, "bias_scale");
  problem.quantization = {{1e15F}, {1e15F}, {1e-15F}};
  check_refusal(call(which, problem), [](call&) {}, invalid_problem, "multiplier is infinite");
  problem.quantization = {{1}, {0x1p30F}, {1}, {}, 0, ops::rounding::tflite};
  check_refusal(call(which, problem), [](call&) {}, invalid_problem, "multiplier is 2^30 or more");
  const conv_problem local{.kind = family::local, .input = {1, 2, 5, 5}, .window = 3};
  check_refusal(
      call(which, local), [](call& c) { c.filter.shape.positions.h = 2; }, invalid_tensor,
      "positions.h = 2");
}

void refuses_short_buffers(engine which) {
  call made(which);
  const std::size_t needed = made.plan.workspace_bytes();
  REQUIRE(needed > 0);
  made.resources.workspace = made.resources.workspace.first(needed - 1);
  check_error(made.run_packed(), short_buffer, "workspace: it has");
  check_error(made.run_plain(), short_buffer, "workspace: it has");
  racing_executor two(2);
  made.resources = {std::span(made.scratch).first(needed), two};
  check_error(made.run_packed(), short_buffer, "for 2 worker(s)");
  made.storage.pop_back();
  check_error(made.run_packed(), short_buffer, "storage: it has");
  CHECK(made.operands.output.is_untouched());
}

void refuses_other_weights(engine which) {
  const auto run_with = [&](engine packer, const change& edit) {
    conv_problem problem = good;
    edit(problem);
    call other(packer, problem);
    const call made(which);
    const auto weights = other.plan.pack(other.filter, other.storage);
    REQUIRE(weights);
    const ops::status outcome = made.plan.run(made.src, *weights, made.dst, made.resources);
    CHECK(made.operands.output.is_untouched() == !outcome);
    return outcome;
  };
  check_error(run_with(which, [](auto& p) { p.window = 2; }), wrong_weights,
              "another filter shape");
  check_error(run_with(which, [](auto& p) { p.flip = true; }), wrong_weights, "flip");
  check_error(run_with(which, [](auto& p) { p.layout = ops::nhwc{}; }), wrong_weights,
              "another kernel");
  check_error(run_with(engine::reference, [](auto&) {}), wrong_weights, "another kernel");
  check_error(run_with(which, [](auto& p) { p.quantization.src.zero_point = 1; }), wrong_weights,
              "another quantization");
  for (const engine other : host_engines) {
    if (other == which || other == engine::reference || !host_runs(other)) continue;
    check_error(run_with(other, [](auto&) {}), wrong_weights, "another instruction set");
  }
  CHECK(run_with(which, [](auto& p) { p.input = {5, 8, 99, 31}; }));
  const call made(which);
  check_error(made.plan.run(made.src, ops::packed_weights{}, made.dst, made.resources),
              wrong_weights, "never packed");
}

void takes_an_empty_batch(engine which) {
  for (const family kind : all_families) {
    for (const role pass : all_roles) {
      const conv_operands operands(
          {.kind = kind, .pass = pass, .input = {0, 3, 4, 4}, .outputs = 2});
      racing_executor threads(2);
      CHECK(run_conv(subject_of(which), operands, {.threads = threads}));
      CHECK(threads.times_used() == 0);
      if (pass != role::backward_filter) continue;
      for_each_index(operands.filter.shape(),
                     [&](const ops::shape& at) { CHECK(operands.filter.get(at) == 0); });
    }
  }
}

}  // namespace

TEST_ON_EACH_ENGINE("bad problems are refused", refuses_bad_problems)
TEST_ON_EACH_ENGINE("bad arguments are refused", refuses_bad_arguments)
TEST_ON_EACH_ISA("short buffers are refused", refuses_short_buffers)
TEST_ON_EACH_ISA("weights packed for something else are refused", refuses_other_weights)
TEST_EVERYWHERE("an empty batch succeeds", takes_an_empty_batch)

TEST_CASE("a failed plan is safe to use") {
  const call made(engine::reference);
  check_error(any_conv_plan{}.run(made.src, ops::packed_weights{}, made.dst), invalid_problem,
              "the plan is empty");
}
