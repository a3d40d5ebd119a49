#include "support/conv_run.hpp"

#include <cstddef>
#include <functional>
#include <optional>
#include <span>
#include <utility>

namespace testing {
namespace {

test_tensor row_of(ops::dtype type, index_t length, placement where) {
  where.gaps = {};
  return {type, ops::nchw{}, {1, 1, 1, length}, where};
}

// The formats as the manual defines them, apart from the library's own indexing.
index_t index_in(ops::filter_format format, const conv_problem& problem,
                 const ops::filter_shape& size, const tap& at) {
  const index_t taps = size.h * size.w;
  const index_t within = (at.y * size.w) + at.x;
  const auto blocked = [&](index_t o_block, index_t i_block, index_t lane) {
    const index_t i_blocks = (size.inputs + i_block - 1) / i_block;
    const index_t block = (((at.o / o_block * i_blocks) + (at.i / i_block)) * taps) + within;
    return (block * o_block * i_block) + lane;
  };
  using enum ops::filter_format;
  switch (format) {
    case oihw:
      return blocked(1, 1, 0);
    case ohwi:
      return (((at.o * taps) + within) * size.inputs) + at.i;
    case hwio:
      return (((within * size.inputs) + at.i) * size.outputs) + at.o;
    case oihw4o:
      return blocked(4, 1, at.o % 4);
    case oihw8o:
      return blocked(8, 1, at.o % 8);
    case oihw4i4o:
      return blocked(4, 4, (at.i % 4 * 4) + (at.o % 4));
    case oihw4o4i:
      return blocked(4, 4, (at.o % 4 * 4) + (at.i % 4));
    case oihw8i8o:
      return blocked(8, 8, (at.i % 8 * 8) + (at.o % 8));
    case local:
      break;
  }
  const index_t outputs = size.outputs / problem.groups;
  const index_t place =
      (((at.o / outputs * size.positions.h) + at.position.h) * size.positions.w) + at.position.w;
  return (((((place * size.inputs) + at.i) * taps) + within) * outputs) + (at.o % outputs);
}

// One call's arguments, as its subject's kernels see them.
class staged_call {
 public:
  staged_call(const subject& on, const conv_operands& operands, const run_options& options)
      : operands_(operands), options_(options), stage_(on.make_stage()) {}

  ops::status run(const any_filter_gradient_plan& plan) {
    const ops::context resources = lend(plan.workspace_bytes(options_.threads.workers()));
    return finish(plan.run(view(operands_.input), view(operands_.output), filter(), resources));
  }

  ops::status run(const any_conv_plan& plan) {
    const bool forward = operands_.problem.pass == role::forward;
    const ops::any_view src = view(forward ? operands_.input : operands_.output);
    const ops::any_view dst = view(operands_.result());
    const any_conv_plan::addends added{view(operands_.full_bias), view(operands_.residual)};
    const ops::any_view row = view(operands_.bias);
    const ops::any_const_bias bias{row.data, row.dtype, static_cast<std::size_t>(row.shape.w)};
    const int workers = options_.threads.workers();
    if (!options_.packed) {
      return finish(
          plan.run(src, filter(), bias, added, dst, lend(plan.plain_workspace_bytes(workers))));
    }
    const ops::context resources = lend(plan.workspace_bytes(workers));
    const std::span<std::byte> storage = allocate(storage_, plan.packed_bytes());
    const auto weights =
        plan.pack(filter(), bias, {stage_->place(storage), storage.size()}, resources.stream);
    if (!weights) return finish(weights.error());
    return finish(plan.run(src, *weights, added, dst, resources));
  }

 private:
  ops::any_view view(const test_tensor& tensor) { return stage_->view_of(tensor); }
  ops::any_view view(const std::optional<test_tensor>& tensor) {
    return tensor ? view(*tensor) : ops::any_view{};
  }

  ops::any_filter filter() {
    const ops::any_view row = view(operands_.filter);
    return {
        row.data, row.dtype, operands_.problem.filter(), operands_.format, operands_.filter_scales,
        row.space};
  }

  std::span<std::byte> allocate(std::optional<guarded_buffer>& buffer, std::size_t bytes) {
    return buffer.emplace(bytes, options_.side, static_cast<std::size_t>(options_.shift)).bytes();
  }

  ops::context lend(std::size_t bytes) {
    return stage_->lend(allocate(workspace_, bytes), options_.threads);
  }

  ops::status finish(const ops::status& outcome) {
    stage_->finish();
    require(!workspace_ || workspace_->slack_is_intact(), "wrote beside the workspace");
    require(!storage_ || storage_->slack_is_intact(), "wrote beside the packed weights");
    require(operands_.result().gaps_are_untouched(), "wrote beside the result, or in its gaps");
    return outcome;
  }

  const conv_operands& operands_;
  const run_options& options_;
  std::optional<guarded_buffer> workspace_;
  std::optional<guarded_buffer> storage_;
  std::unique_ptr<stage> stage_;
};

}  // namespace

conv_operands::conv_operands(const conv_problem& wanted, ops::filter_format order,
                             const std::function<placement()>& place)
    : problem(wanted),
      format(wanted.kind == family::local ? ops::filter_format::local : order),
      input(wanted.input_type(), wanted.input_layout.value_or(wanted.layout), wanted.input,
            place()),
      output(wanted.output_type(), wanted.layout, wanted.output(), place()),
      filter(row_of(wanted.filter_type(),
                    static_cast<index_t>(ops::filter_elements(wanted.filter(), format)), place())) {
}

const test_tensor& conv_operands::add_bias(const placement& where) {
  return bias.emplace(row_of(problem.bias_type(), output.shape().c, where));
}

const test_tensor& conv_operands::add_full_bias(const placement& where) {
  return full_bias.emplace(problem.bias_type(), problem.layout, output.shape(), where);
}

const test_tensor& conv_operands::add_residual(const placement& where) {
  return residual.emplace(problem.types.dst, problem.layout, output.shape(), where);
}

void conv_operands::for_each_weight(
    const std::function<void(const tap&, const ops::shape&)>& visit) const {
  const ops::filter_shape size = problem.filter();
  for_each_index({1, 1, size.positions.h, size.positions.w}, [&](const ops::shape& place) {
    for_each_index({size.outputs, size.inputs, size.h, size.w}, [&](const ops::shape& weight) {
      const tap at{weight.n, weight.c, weight.h, weight.w, {place.h, place.w}};
      visit(at, {0, 0, 0, index_in(format, problem, size, at)});
    });
  });
}

void conv_operands::fill_filter(const std::function<double(const tap&)>& value) const {
  for_each_weight([&](const tap& at, const ops::shape& index) { filter.set(index, value(at)); });
}

const test_tensor& conv_operands::result() const {
  if (problem.pass == role::forward) return output;
  return problem.pass == role::backward_data ? input : filter;
}

test_tensor conv_operands::take_result(const placement& next) {
  const ops::any_view old = result().view();
  if (problem.pass == role::backward_filter) {
    return std::exchange(filter, row_of(old.dtype, old.shape.w, next));
  }
  return std::exchange(problem.pass == role::forward ? output : input,
                       test_tensor(old.dtype, old.layout, old.shape, next));
}

ops::status run_conv(const subject& on, const conv_operands& operands, const run_options& options) {
  const auto run = [&](const auto& plan) {
    return plan ? staged_call(on, operands, options).run(*plan) : plan.error();
  };
  return operands.problem.pass == role::backward_filter
             ? run(on.plan_filter_gradient(operands.problem))
             : run(on.plan_conv(operands.problem));
}

}  // namespace testing
