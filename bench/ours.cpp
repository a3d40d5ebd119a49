// opkiln's candidates: one per layout, through the public run-time dispatch.
#include <memory>
#include <span>
#include <stdexcept>

#include <ops/conv1x1.hpp>
#include <ops/depthwise.hpp>
#include <ops/local.hpp>
#include <ops/message.hpp>
#include <ops/openmp.hpp>
#include <ops/relayout.hpp>
#include <ops/rotate.hpp>

#include "candidate.hpp"
#include "fixed_kernels.hpp"
#include "laid_out.hpp"

namespace bench {
namespace {

using testing::plan_on;

template <class Outcome>
void require(const Outcome& outcome) {
  if (!outcome) throw std::runtime_error("opkiln: " + ops::message(outcome));
}

// Owns what a context refers to.
struct lender {
  lender(int threads, std::size_t bytes) : pool(threads), memory(allocate(bytes)), size(bytes) {}

  [[nodiscard]] ops::context context() const { return {{memory.get(), size}, pool}; }

  ops::openmp_executor pool;
  std::shared_ptr<std::byte> memory;
  std::size_t size;
};

laid_out row_of(ops::dtype type, const std::vector<float>& values) {
  return {type, ops::nchw{}, {1, 1, 1, std::ssize(values)}, values};
}

ops::quantization quantization_of(const workload& w) {
  return w.is_quantized() ? ops::quantization{.src = {1}, .dst = {1}} : ops::quantization{};
}

ops::depthwise_problem depthwise_of(const workload& w) {
  return {w.input, w.window, w.stride,          w.pad, w.dilation, w.outputs / w.input.c,
          false,   {},       quantization_of(w)};
}

using conv_plan = ops::any_plan<ops::depthwise>;

ops::result<conv_plan> plan_convolution(const workload& w, const conditions& held,
                                        ops::layout order) {
  const ops::dtype type = dtype_of(w);
  switch (w.op) {
    case operation::depthwise:
      return plan_on<ops::depthwise>(held.isa, type, order, depthwise_of(w));
    case operation::depthwise_backward_data:
      return plan_on<ops::depthwise_backward_data>(held.isa, type, order, depthwise_of(w));
    case operation::conv1x1:
      return plan_on<ops::conv1x1>(
          held.isa, type, order, {w.input, w.outputs, 1, w.stride, w.pad, {}, quantization_of(w)});
    default:
      return plan_on<ops::local>(held.isa, type, order,
                                 {w.input, w.outputs, 1, w.window, w.stride, w.pad});
  }
}

template <class MakePlan>
candidate convolution(const operands& given, const conditions& held, const MakePlan& make_plan,
                      side kind) {
  const ops::result<conv_plan> plan = make_plan();
  require(plan);
  const workload& w = given.work;
  const ops::dtype type = dtype_of(w);
  const ops::layout order = plan->key().layout.src;
  const bool forward = w.op != operation::depthwise_backward_data;
  const laid_out src(type, order, forward ? w.input : w.output(),
                     forward ? given.input : given.output_gradient);
  const laid_out dst(type, order, given.result());
  const laid_out filter = row_of(type, given.filter);
  const laid_out bias = row_of(w.is_quantized() ? ops::qs32{} : type, given.bias);
  const auto storage = allocate(plan->packed_bytes());
  const auto weights =
      plan->pack({filter.view().data, type, w.filter(),
                  w.op == operation::local ? ops::filter_format::local : ops::filter_format::oihw,
                  w.is_quantized() ? given.scales : std::span<const float>{}},
                 {bias.view().data, bias.view().dtype, forward ? given.bias.size() : 0},
                 {storage.get(), plan->packed_bytes()});
  require(weights);
  const lender resources(held.threads, plan->workspace_bytes(held.threads));
  return {order.name(),
          kind,
          [plan, src, dst, weights, resources, storage] {
            require(plan->run(src.view(), *weights, dst.view(), resources.context()));
          },
          [dst] { return dst.values(); },
          false,
          0,
          [make_plan] { require(make_plan()); },
          resources.size};
}

candidate filter_gradient(const operands& given, const conditions& held, ops::layout order) {
  const workload& w = given.work;
  const ops::dtype type = dtype_of(w);
  const auto make_plan = [=, &w] {
    return plan_on<ops::depthwise_backward_filter>(held.isa, type, order, depthwise_of(w));
  };
  const auto plan = make_plan();
  require(plan);
  const laid_out src(type, order, w.input, given.input);
  const laid_out gradient(type, order, w.output(), given.output_gradient);
  const laid_out dst(type, ops::nchw{}, given.result());
  const lender resources(held.threads, plan->workspace_bytes(held.threads));
  return {order.name(),
          side::ours,
          [=] {
            require(plan->run(src.view(), gradient.view(),
                              {dst.view().data, type, plan->filter_shape()}, resources.context()));
          },
          [dst] { return dst.values(); },
          false,
          0,
          [make_plan] { require(make_plan()); },
          resources.size};
}

template <class MakePlan>
candidate movement(const operands& given, const conditions& held, const MakePlan& make_plan) {
  const auto plan = make_plan();
  require(plan);
  const workload& w = given.work;
  const laid_out src(dtype_of(w), plan->key().layout.src, w.input, given.input);
  const laid_out dst(dtype_of(w), plan->key().layout.dst, w.output());
  // A copy runs the same code for every dtype of one size, and not all are compiled here.
  ops::any_view from = src.view();
  ops::any_view to = dst.view();
  from.dtype = to.dtype = plan->key().types.src;
  const lender resources(held.threads, 0);
  return {w.layout.name(),
          side::ours,
          [plan, from, to, resources, src] { require(plan->run(from, to, resources.context())); },
          [dst] { return dst.values(); },
          false,
          0,
          [make_plan] { require(make_plan()); }};
}

}  // namespace

void add_ours(const operands& given, const conditions& held, candidates& all) {
  const workload& w = given.work;
  if (w.op == operation::rotate) {
    all.push_back(movement(given, held, [=, &w] {
      return plan_on<ops::rotate>(held.isa, dtype_of(w), w.layout, {w.input});
    }));
    return;
  }
  if (w.op == operation::relayout) {
    const index_t bytes = w.element_bytes();
    const ops::dtype type = bytes == 4   ? ops::dtype(ops::f32{})
                            : bytes == 2 ? ops::dtype(ops::i16{})
                                         : ops::i8{};
    const ops::layout_pair order = w.to_nchw ? ops::layout_pair(w.layout, ops::nchw{})
                                             : ops::layout_pair(ops::nchw{}, w.layout);
    all.push_back(movement(
        given, held, [=, &w] { return plan_on<ops::relayout>(held.isa, type, order, {w.input}); }));
    return;
  }
  for (const ops::layout_pair& order : testing::layouts_of<ops::depthwise>) {
    all.push_back(w.op == operation::depthwise_backward_filter
                      ? filter_gradient(given, held, order.src)
                      : convolution(
                            given, held, [=, &w] { return plan_convolution(w, held, order.src); },
                            side::ours));
  }
  if (w.op != operation::depthwise) return;
  const auto fixed = [=, &w] { return plan_fixed(held.isa, dtype_of(w), depthwise_of(w)); };
  if (fixed()) all.push_back(convolution(given, held, fixed, side::ours_fixed));
}

}  // namespace bench
