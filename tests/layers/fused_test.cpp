// The fused convolutions against their stages, run one by one on the reference. Their plans are put
// together here from the kernels that are compiled anyway, which also lets strips be of any height.
#include <array>
#include <cstddef>
#include <optional>
#include <random>
#include <utility>
#include <vector>

#include <ops/backend/reference/fused.hpp>

#include "conv/generate.hpp"
#include "support/check.hpp"
#include "support/guarded_buffer.hpp"
#include "support/threads.hpp"

namespace {

using namespace testing;  // NOLINT(google-build-using-namespace)
using any_fused_plan = ops::any_plan<ops::separable>;
using stage_list = std::vector<conv_operands>;

std::vector<conv_problem> pick_stages() {
  conv_problem middle{.types = pick_from(signatures_of<ops::separable>),
                      .layout = pick_from(conv_layouts())};
  const auto [h, w] = middle.window = one_in(4) ? ops::size2{pick(1, 5), pick(1, 5)} : 3;
  middle.stride = one_in(5) ? ops::size2{pick(1, 4), pick(1, 3)} : pick(1, 2);
  middle.dilation = one_in(5) ? 2 : 1;
  const ops::size2 reach{(h - 1) * middle.dilation.h, (w - 1) * middle.dilation.w};
  middle.padding =
      one_in(3) ? ops::padding{pick(0, reach.h), pick(0, w + 1), pick(0, reach.h), pick(0, w)}
                : ops::padding{reach.h / 2, reach.w / 2};
  middle.input = {pick(1, 2), one_in(2) ? 16 * pick(1, 3) : pick(1, 40), reach.h + pick(1, 16),
                  reach.w + pick(1, 14)};

  conv_problem project{.kind = family::conv1x1, .types = middle.types, .layout = middle.layout};
  conv_problem expand = project;
  project.input = middle.output();
  project.outputs = pick(1, one_in(8) ? 90 : 36);
  expand.input = middle.input;
  expand.outputs = std::exchange(expand.input.c, pick(1, 20));
  std::vector<conv_problem> stages{pick_epilogue(middle), pick_epilogue(project)};
  if (!one_in(3)) stages.insert(stages.begin(), pick_epilogue(expand));

  for (std::size_t i = stages.size() - 1; i > 0; --i) {
    ops::quantization& before = stages[i - 1].quantization;
    ops::quantization& after = stages[i].quantization;
    before.rounding = after.rounding;
    before.residual = {};
    if (!middle.types.src.is_quantized()) continue;
    before.dst.zero_point = after.src.zero_point;
    after.filter.scale *= after.src.scale / before.dst.scale;
    after.src = before.dst;
  }
  for (conv_problem& each : stages) {
    const bool is_exact =
        middle.types.src.is_quantized() && each.quantization.rounding != ops::rounding::tflite;
    if (!is_exact && each.activation.function > ops::activation::kind::clamp)
      each.activation = ops::relu6{};
    if (middle.types.src.is_float() && each.activation != ops::identity::value)
      each.activation = ops::relu6{};
  }
  return stages;
}

// Floats are so coarse that every sum of every stage is exact.
stage_list pick_stage_operands() {
  stage_list stages;
  std::minstd_rand random(pick_seed());
  const auto coarse = [&](const auto& /*place*/) {
    return (static_cast<int>(random() % 5) - 2) / 2.0;
  };
  for (const conv_problem& each : pick_stages()) {
    if (!stages.empty()) stages.back().full_bias.reset();
    if (!stages.empty()) stages.back().residual.reset();
    conv_operands& stage = stages.emplace_back(pick_operands(each).operands);
    if (!each.types.src.is_float()) continue;
    stage.input.fill(coarse);
    stage.fill_filter(coarse);
    for (const auto* addend : {&stage.bias, &stage.full_bias, &stage.residual}) {
      if (*addend) (*addend)->fill(coarse);
    }
  }
  return stages;
}

template <template <class, class, class, class...> class Kernel>
any_fused_plan plan_on_device(engine which, const conv_problem& last,
                              const problem_of<Kernel>& problem) {
  any_fused_plan made;
  on_device_of(which, [&]<class Backend>(Backend where) {
    const auto plan = ops::kernel_set<ops::every<Kernel, Backend>>::template plan<Kernel>(
        {last.types, last.layout, where}, problem);
    require_success(plan);
    made = *plan;
  });
  return made;
}

template <template <class, class, class, class...> class Kernel>
any_fused_plan plan_fused(engine which, const stage_list& stages, index_t strip_elements) {
  const conv_problem& first = stages.front().problem;
  const conv_problem& middle = stages[stages.size() - 2].problem;
  const conv_problem& last = stages.back().problem;
  const auto inner = [](const conv_problem& p) {
    return ops::inner_stage{p.activation, p.quantization.filter, p.quantization.dst};
  };
  problem_of<Kernel> problem{.input = first.input,
                             .outputs = last.outputs,
                             .window = middle.window,
                             .stride = middle.stride,
                             .padding = middle.padding,
                             .dilation = middle.dilation,
                             .depthwise = inner(middle),
                             .activation = last.activation,
                             .quantization = last.quantization};
  problem.quantization.src = first.quantization.src;
  if constexpr (requires { problem.expand; }) {
    problem.expanded = first.outputs;
    problem.expand = inner(first);
  }
  if (is_device(which)) return plan_on_device<Kernel>(which, last, problem);
  using operation = typename ops::detail::operator_of<Kernel>::type;
  ops::detail::fused_spec spec;
  ops::status error;
  const ops::backend where =
      which == engine::reference ? ops::backend(ops::reference{}) : ops::cpu{};
  operation::resolve(problem, {}, {last.types, last.layout, where}, spec, error);
  require_success(error);
  ops::detail::prepare_stages<ops::separable<ops::f32, ops::nchw, ops::reference>::config>(
      spec, strip_elements, [&]<class Stage>(Stage /*kernel*/, ops::detail::conv_spec& stage) {
        constexpr bool is_depthwise =
            std::is_same_v<typename Stage::operation, ops::detail::depthwise_op>;
        require(is_depthwise ? prepare_on<ops::depthwise>(which, stage)
                             : prepare_on<ops::conv1x1>(which, stage),
                "a stage was not prepared");
      });
  return any_fused_plan(spec);
}

test_tensor fused_result(engine which, const stage_list& stages, index_t strip_elements,
                         ops::executor_ref threads) {
  const any_fused_plan plan =
      stages.size() == 3 ? plan_fused<ops::inverted_residual>(which, stages, strip_elements)
                         : plan_fused<ops::separable>(which, stages, strip_elements);
  const auto placer = stage_of(which);
  const auto view = [&](const std::optional<test_tensor>& x) {
    return x ? placer->view_of(*x) : ops::any_view{};
  };
  const auto weights_of = [&](const conv_operands& stage) {
    const ops::any_view filter = placer->view_of(stage.filter);
    const ops::any_view bias = view(stage.bias);
    return any_fused_plan::stage_weights{
        {filter.data, filter.dtype, stage.problem.filter(), stage.format, stage.filter_scales,
         filter.space},
        {bias.data, bias.dtype, static_cast<std::size_t>(bias.shape.w)}};
  };
  const conv_operands& last = stages.back();
  any_fused_plan::plain_weights plain{.depthwise = weights_of(stages[stages.size() - 2]),
                                      .project = weights_of(last)};
  if (stages.size() == 3) plain.expand = weights_of(stages[0]);
  const any_fused_plan::addends added{view(last.full_bias), view(last.residual)};

  test_tensor dst(last.problem.types.dst, last.problem.layout, plan.output_shape());
  const run_options options = pick_run_options();
  const auto shift = static_cast<std::size_t>(options.shift);
  const guarded_buffer storage(plan.packed_bytes(), options.side, shift);
  const guarded_buffer workspace(options.packed ? plan.workspace_bytes(threads.workers())
                                                : plan.plain_workspace_bytes(threads.workers()),
                                 options.side, shift);
  const ops::context resources = placer->lend(workspace.bytes(), threads);
  const auto packed =
      plan.pack(plain, {placer->place(storage.bytes()), storage.bytes().size()}, resources.stream);
  require_success(packed);
  const ops::any_view src = placer->view_of(stages[0].input);
  const ops::any_view output = placer->view_of(dst);
  require_success(placer->finished(options.packed
                                       ? plan.run(src, *packed, added, output, resources)
                                       : plan.run(src, plain, added, output, resources)));
  require(dst.gaps_are_untouched() && workspace.slack_is_intact() && storage.slack_is_intact(),
          "wrote out of bounds");
  return dst;
}

void fused_equals_its_stages(engine which) {
  check_property(250, [&] {
    stage_list stages = pick_stage_operands();
    racing_executor threads(static_cast<int>(pick(1, 4)));
    const test_tensor got = fused_result(which, stages, index_t{1} << pick(0, 14), threads);
    for (std::size_t i = 0; i < stages.size(); ++i) {
      if (i > 0) stages[i].input = stages[i - 1].take_result();
      require_success(run_conv(subject_of(engine::reference), stages[i]));
    }
    require_same(got, stages.back().result());
  });
}

// Narrow strips take tiles that sum in another order, so a share must cut them as one thread does.
void shares_change_nothing(engine which) {
  check_property(12, [&] {
    const ops::layout order = pick_from(conv_layouts());
    const ops::shape size{1, 96, pick(90, 120), pick(1, 4)};
    const conv_problem pointwise{
        .kind = family::conv1x1, .layout = order, .input = size, .outputs = size.c};
    const index_t side = pick_from(std::array{3, 7});
    stage_list stages;
    for (const conv_problem& each :
         {pointwise,
          conv_problem{.layout = order, .input = size, .window = side, .padding = side / 2},
          pointwise}) {
      stages.emplace_back(each).filter.randomize(pick_seed());
    }
    stages[0].input.randomize(pick_seed());
    racing_executor threads(static_cast<int>(pick(2, 5)));
    require_same(fused_result(which, stages, 1, threads), fused_result(which, stages, 1, {}));
    require(threads.times_used() == 1, "the threads were not used");
  });
}

}  // namespace

TEST_EVERYWHERE("fused convolutions equal their stages", fused_equals_its_stages)
TEST_ON_EACH_ISA("threads: fused convolutions give the same bits", shares_change_nothing)

TEST_CASE("a fused kernel type runs, and names what it refuses") {
  using block = ops::inverted_residual<ops::f32, ops::nhwc, ops::reference, ops::window<1>>;
  const ops::shape size{1, 1, 1, 2};
  const auto plan =
      block::plan({.input = size, .expanded = 2, .outputs = 1, .expand = {ops::relu{}}});
  require_success(plan);
  const std::vector<float> src{2, -3};
  const std::vector<float> signs{1, -1};
  const std::vector<float> tens{10, 100};
  std::vector<float> dst(2);
  std::vector<std::byte> workspace(plan->plain_workspace_bytes());
  const block::plan_type::plain_weights weights{.expand = {{signs.data(), {2, 1}}},
                                                .depthwise = {{tens.data(), {2, 1}}},
                                                .project = {{signs.data(), {1, 2}}}};
  require_success(plan->run({src.data(), size}, weights, {.residual = {src.data(), size}},
                            {dst.data(), size}, {workspace}));
  CHECK(dst == std::vector<float>{22, -303});

  check_error(plan->run({src.data(), size}, weights, {dst.data(), size}, {}),
              ops::errc::short_buffer, "workspace");
  check_error(plan->run({dst.data(), size}, weights, {dst.data(), size}, {workspace}),
              ops::errc::overlap, "dst overlaps src");
  check_error(plan->run({src.data(), size}, ops::packed_weights(), {dst.data(), size}, {workspace}),
              ops::errc::wrong_weights, "never packed");
  check_error(plan->pack(weights, {}).error(), ops::errc::short_buffer, "storage");
  check_error(block::plan({.input = size, .outputs = 1}).error(), ops::errc::invalid_problem,
              "expanded: it is 0");
  check_error(block::plan({.input = size, .expanded = 1, .outputs = 1, .padding = 1}).error(),
              ops::errc::invalid_problem, "padding: above and below");
  check_error(block::plan({.input = size, .expanded = 1, .outputs = 1, .window = 3}).error(),
              ops::errc::option_mismatch, "window");
  using codes = ops::separable<ops::qs8, ops::nhwc, ops::reference>;
  check_error(codes::plan({.input = size, .outputs = 1, .window = 1}).error(),
              ops::errc::invalid_problem, "depthwise.dst: the scale is zero");
  CHECK(dst == std::vector<float>{22, -303});
}
