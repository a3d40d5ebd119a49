// Properties of the convolutions that need no oracle. With small whole numbers every sum is exact.
#include <cstdint>
#include <random>
#include <string>

#include <ops/bias.hpp>

#include "conv/generate.hpp"
#include "support/check.hpp"
#include "support/threads.hpp"

namespace {

using namespace testing;  // NOLINT(google-build-using-namespace)

conv_problem pick_f32_problem(index_t budget) {
  conv_problem problem{.kind = pick_from(all_families), .layout = pick_from(conv_layouts())};
  problem = pick_geometry(problem, budget);
  note(problem.describe());
  return problem;
}

void fill_with_whole_numbers(const test_tensor& tensor, std::uint32_t seed) {
  std::minstd_rand random(seed);
  tensor.fill([&](const ops::shape&) { return static_cast<double>((random() >> 8) % 7) - 3; });
}

double inner_product(const test_tensor& a, const test_tensor& b) {
  double sum = 0;
  for_each_index(a.shape(), [&](const ops::shape& at) { sum += a.get(at) * b.get(at); });
  return sum;
}

// <conv(x, w), g> = <x, data gradient of g> = <w, filter gradient of g>.
void gradients_are_adjoint(engine which) {
  check_property(150, [&] {
    conv_problem problem = pick_f32_problem(100'000);
    const std::uint32_t seed = pick_seed() / 2;
    const auto filled = [&](role pass) {
      problem.pass = pass;
      conv_operands operands(problem, ops::filter_format::oihw, pick_placement);
      fill_with_whole_numbers(operands.input, seed);
      fill_with_whole_numbers(operands.filter, seed + 1);
      fill_with_whole_numbers(operands.output, seed + 2);
      return operands;
    };
    const auto product_for = [&](role pass) {
      conv_operands operands = filled(pass);
      const test_tensor other = operands.take_result(pick_placement());
      require_success(run_conv(subject_of(which), operands));
      return inner_product(operands.result(), other);
    };
    const double forward = product_for(role::forward);
    require(product_for(role::backward_data) == forward, "the data gradient is not the adjoint");
    require(product_for(role::backward_filter) == forward,
            "the filter gradient is not the adjoint");
  });
}

void is_linear(engine which) {
  check_property(100, [&] {
    conv_operands operands(pick_f32_problem(100'000));
    const conv_operands a(operands.problem);
    const conv_operands b(operands.problem);
    fill_with_whole_numbers(a.input, pick_seed());
    fill_with_whole_numbers(b.input, pick_seed());
    fill_with_whole_numbers(operands.filter, pick_seed());
    const auto result_for = [&](double of_a, double of_b) {
      operands.input.fill([&](const ops::shape& at) {
        return (of_a * a.input.get(at)) + (of_b * b.input.get(at));
      });
      require_success(run_conv(subject_of(which), operands));
      return operands.take_result();
    };
    const test_tensor first = result_for(1, 0);
    const test_tensor second = result_for(0, 1);
    const test_tensor mixed = result_for(2, -3);
    for_each_index(mixed.shape(), [&](const ops::shape& at) {
      require(mixed.get(at) == (2 * first.get(at)) - (3 * second.get(at)), "it is not linear");
    });
  });
}

void ignores_the_thread_count(engine which) {
  for (const family kind : all_families) {
    for (const role pass : all_roles) {
      int shared = 0;
      check_property(
          12,
          [&] {
            conv_problem problem{kind, pass, pick_from(conv_signatures(kind, pass)),
                                 pick_from(conv_layouts())};
            // Large enough to be shared.
            const index_t side = kind == family::local ? 9 : 40;
            problem.input = {pick(2, 5), kind == family::local ? 24 : pick(130, 150),
                             pick(side, side + 9), pick(side, side + 9)};
            problem.outputs = pick(10, 70);
            problem.window = kind == family::conv1x1 ? 1 : pick(2, 3);
            problem.stride = pick(1, 2);
            problem.padding = pick(0, 1);
            random_operands given = pick_operands(pick_epilogue(problem));
            require_success(run_conv(subject_of(which), given.operands));
            const test_tensor serial = given.operands.take_result();
            racing_executor threads(static_cast<int>(pick(2, 7)));
            require_success(run_conv(subject_of(which), given.operands, {.threads = threads}));
            require_same(given.operands.result(), serial);
            shared += threads.times_used();
          },
          name_of(kind, pass));
      CHECK_MESSAGE(shared > 0, name_of(kind, pass), " never used its threads");
    }
  }
}

void bias_gradient_is_the_sum(engine which) {
  check_property(200, [&] {
    const ops::signature types = pick_from(signatures_of<ops::bias_backward>);
    const ops::shape size{pick(0, 3), pick(1, 70), pick(1, 30), pick(1, 40)};
    const test_tensor gradient(types.src, pick_from(conv_layouts()), size, pick_placement());
    note(gradient.describe());
    fill_with_whole_numbers(gradient, pick_seed());
    const test_tensor got(types.dst, ops::nchw{}, {1, 1, 1, size.c});
    const test_tensor expected(types.dst, ops::nchw{}, got.shape());
    expected.fill([&](const ops::shape& channel) {
      double sum = 0;
      for_each_index({size.n, 1, size.h, size.w}, [&](const ops::shape& at) {
        sum += gradient.get({at.n, channel.w, at.h, at.w});
      });
      return sum;
    });
    racing_executor threads(static_cast<int>(pick(1, 3)));
    const auto plan = plan_on<ops::bias_backward>(which, types, gradient.view().layout, {size});
    const guarded_buffer workspace(plan->workspace_bytes());
    const auto on = stage_of(which);
    require_success(on->finished(
        plan->run(on->view_of(gradient),
                  {on->place(got.bytes()), types.dst, static_cast<std::size_t>(size.c)},
                  on->lend(workspace.bytes(), threads))));
    require_same(got, expected);
    require(got.gaps_are_untouched(), "wrote beside the result");
  });
}

}  // namespace

TEST_EVERYWHERE("gradients are adjoint", gradients_are_adjoint)
TEST_EVERYWHERE("convolutions are linear", is_linear)
TEST_ON_EACH_ISA("threads: their count changes no result", ignores_the_thread_count)
TEST_EVERYWHERE("the bias gradient is the sum", bias_gradient_is_the_sum)
