// MegDNN's convolutions and matrix products as opkiln's problems. Shapes are passed on as the case
// gives them, so that it is the library that refuses a wrong one.
#include <cstddef>
#include <stdexcept>
#include <string>

#include <ops/matmul.hpp>

#include "conformance/open_case.hpp"

namespace conformance {
namespace {

using testing::conv_problem;
using testing::family;
using testing::role;

struct tensor_format {
  ops::layout layout;
  ops::filter_format dense;
  ops::filter_format channelwise;
};

tensor_format format_of(const open_case& given) {
  using enum ops::filter_format;
  return given.choice<tensor_format>("format", "NCHW",
                                     {{"NCHW", {ops::nchw{}, oihw, oihw}},
                                      {"NHWC", {ops::nhwc{}, ohwi, ohwi}},
                                      {"NCHW44", {ops::nchw44{}, oihw4i4o, oihw4o}},
                                      {"NCHW44_DOT", {ops::nchw44{}, oihw4o4i, oihw4o}},
                                      {"NCHW88", {ops::nchw88{}, oihw8i8o, oihw8o}},
                                      {"NHWCD4", {ops::nhwcd4{}, oihw4i4o, oihw4o}}});
}

// Also sets the problem's window, outputs and groups.
ops::any_filter read_filter(const open_case& given, const case_tensor& filter,
                            conv_problem& problem) {
  const tensor_format format = format_of(given);
  const index_t block = format.layout.block();
  ops::any_filter read(filter.data(), filter.type(), {}, format.dense, {}, filter.space());
  ops::filter_shape& size = read.shape;
  if (problem.kind == family::local) {
    problem.groups = given.op.starts_with("group") ? filter.extent(0) : 1;
    size = {problem.groups * filter.extent(-1),
            filter.extent(-4),
            filter.extent(-3),
            filter.extent(-2),
            {filter.extent(-6), filter.extent(-5)}};
    read.format = ops::filter_format::local;
  } else if (problem.kind == family::depthwise) {
    const index_t row = format.layout == ops::nchw{} ? -2 : -3;
    size = {0, 1, filter.extent(row), filter.extent(row + 1)};
    size.outputs = block;
    for (index_t axis = 0; axis < std::ssize(filter.shape()) + row; ++axis)
      size.outputs *= filter.extent(axis);
    read.format = format.channelwise;
    problem.multiplier =
        problem.input.c > 0 ? std::max<index_t>(size.outputs / problem.input.c, 1) : 1;
  } else {
    const bool grouped = given.choice<bool>("sparse", "DENSE", {{"DENSE", false}, {"GROUP", true}});
    const index_t first = grouped ? 1 : 0;
    const bool inputs_last = format.layout == ops::nhwc{};
    problem.groups = grouped ? filter.extent(0) : 1;
    size = {problem.groups * filter.extent(first) * block,
            filter.extent(first + (inputs_last ? 3 : 1)) * block,
            filter.extent(first + (inputs_last ? 1 : 2)),
            filter.extent(first + (inputs_last ? 2 : 3))};
  }
  problem.window = {size.h, size.w};
  problem.outputs = size.outputs;
  return read;
}

void read_parameters(const open_case& given, conv_problem& problem) {
  const auto number = [&](const char* name, index_t otherwise) {
    return given.params.value(name, otherwise);
  };
  const ops::size2 pad{number("pad_h", 0), number("pad_w", 0)};
  problem.padding = {pad.h, pad.w, number("pad_h_end", pad.h), number("pad_w_end", pad.w)};
  problem.stride = {number("stride_h", 1), number("stride_w", 1)};
  problem.dilation = {number("dilate_h", 1), number("dilate_w", 1)};
  if (problem.kind == family::local && problem.dilation != 1)
    throw std::runtime_error("local has no dilation");
  problem.flip = given.choice<bool>("mode", "CROSS_CORRELATION",
                                    {{"CROSS_CORRELATION", false}, {"CONVOLUTION", true}});
  problem.activation = given.choice<ops::activation>("nonlinearity", "IDENTITY",
                                                     {{"IDENTITY", ops::identity{}},
                                                      {"RELU", ops::relu{}},
                                                      {"H_SWISH", ops::hard_swish{}},
                                                      {"SIGMOID", ops::sigmoid{}}});
}

struct forward_call {
  ops::any_view src;
  ops::any_filter filter;
  ops::any_view dst;
  ops::any_const_bias bias{};
  testing::any_conv_plan::addends added{};
};

ops::status run_packed(const testing::subject& on, testing::stage& stage,
                       const conv_problem& problem, const forward_call& call) {
  const auto plan = on.plan_conv(problem);
  if (!plan) return plan.error();
  const testing::guarded_buffer storage(plan->packed_bytes());
  const testing::guarded_buffer workspace(plan->workspace_bytes());
  const ops::context resources = stage.lend(workspace.bytes());
  const auto weights =
      plan->pack(call.filter, call.bias, {stage.place(storage.bytes()), plan->packed_bytes()},
                 resources.stream);
  return stage.finished(weights ? plan->run(call.src, *weights, call.added, call.dst, resources)
                                : weights.error());
}

void read_types(const case_tensor& first, const case_tensor& second, const case_tensor& result,
                conv_problem& problem) {
  problem.types = {first.type(), second.type(), result.type()};
  problem.quantization = {first.codes(),        second.codes(), result.codes(), {}, 0,
                          ops::rounding::megdnn};
}

void read_addends(const open_case& given, conv_problem& problem, forward_call& call) {
  if (given.inputs.contains("z")) {
    call.added.residual = given.input("z").view(problem.layout);
    problem.quantization.residual = given.input("z").codes();
  }
  if (!given.inputs.contains("bias")) return;
  const case_tensor& bias = given.input("bias");
  const ops::any_view all = bias.view(problem.layout);
  problem.quantization.bias_scale = bias.codes().scale;
  const bool per_channel = all.shape.n * all.shape.h * all.shape.w == 1;
  if (given.params.value("bias_mode", per_channel ? "" : "BIAS") == std::string("BIAS") ||
      !per_channel) {
    call.added.full_bias = all;
  } else {
    call.bias = {bias.data(), bias.type(), static_cast<std::size_t>(bias.count())};
  }
}

ops::status run_matmul(const open_case& given, const testing::subject& on) {
  using enum ops::matrix_format;
  const auto format = given.choice<ops::matrix_format>(
      "format", "", {{"MK4", mk4}, {"MK4_DOT", mk4_dot}, {"MK8", mk8}});
  const case_tensor& a = given.input("a");
  const case_tensor& b = given.input("b");
  const case_tensor& c = given.output;
  const ops::matmul_problem product{format, a.extent(0) * a.extent(2), a.extent(1) * a.extent(3),
                                    b.extent(1)};
  conv_problem problem{.kind = family::conv1x1, .layout = product.layout()};
  problem.input = product.as_conv1x1().input;
  problem.outputs = product.as_conv1x1().outputs;
  read_types(b, a, c, problem);
  const auto matrix = [&](const case_tensor& tensor) {
    const ops::shape size{1, tensor.extent(0) * tensor.extent(2), 1, tensor.extent(1)};
    return ops::any_view(tensor.data(), tensor.type(), product.layout(), size,
                         product.layout().dense_strides(size), tensor.space());
  };
  return run_packed(on, *given.stage, problem,
                    {matrix(b),
                     {a.data(), a.type(), product.a_shape(), product.a_format(), {}, a.space()},
                     matrix(c)});
}

}  // namespace

ops::status run_convolution(const open_case& given, const testing::subject& on) {
  if (given.op == "matmul") return run_matmul(given, on);
  conv_problem problem;
  problem.kind = given.op == "conv1x1"              ? family::conv1x1
                 : given.op.starts_with("chanwise") ? family::depthwise
                                                    : family::local;
  problem.pass = given.op.ends_with("data")     ? role::backward_data
                 : given.op.ends_with("filter") ? role::backward_filter
                                                : role::forward;
  problem.layout = format_of(given).layout;
  read_parameters(given, problem);
  const case_tensor& input =
      problem.pass == role::backward_data ? given.output : given.input("src");
  const case_tensor& output = problem.pass == role::forward ? given.output : given.input("diff");
  const case_tensor& weights =
      problem.pass == role::backward_filter ? given.output : given.input("filter");
  problem.input = input.view(problem.layout).shape;
  const ops::any_filter filter = read_filter(given, weights, problem);

  if (problem.pass == role::backward_filter) {
    read_types(input, output, weights, problem);
    const auto plan = on.plan_filter_gradient(problem);
    if (!plan) return plan.error();
    const testing::guarded_buffer workspace(plan->workspace_bytes());
    return given.stage->finished(plan->run(input.view(problem.layout), output.view(problem.layout),
                                           filter, given.stage->lend(workspace.bytes())));
  }
  const case_tensor& src = problem.pass == role::forward ? input : output;
  read_types(src, weights, given.output, problem);
  forward_call call{src.view(problem.layout), filter, given.output.view(problem.layout)};
  read_addends(given, problem, call);
  return run_packed(on, *given.stage, problem, call);
}

}  // namespace conformance
