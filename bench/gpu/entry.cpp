// Our side of the GPU benchmark, as C functions for ours.py. Each gives an error's text, or null.
#include <cublasLt.h>

#include <boost/mp11/algorithm.hpp>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>

#include <ops/message.hpp>

#include "kernels.hpp"

namespace gpu_bench {

// The same as `Call` in ours.py. The three tensors are in the order of the operator's `run`.
struct call {
  const char* operation;
  const char* dtype;
  const char* src_layout;
  const char* dst_layout;
  shape input;
  index_t outputs;
  index_t window;
  index_t stride;
  index_t pad;
  index_t dilation;
  double output_scale;
  index_t lends_cublas;
  void* first;
  void* second;
  void* result;
  void* bias;
  std::byte* scratch;
  index_t scratch_bytes;  // Set by planning.
  void* stream;
};

namespace {

// Of the latest plan.
std::function<status(const call&)> pack_step;
std::function<status(const call&)> run_step;

template <class Value, class Tags>
Value named(std::string_view name) {
  Value found{};
  boost::mp11::mp_for_each<Tags>([&](Value each) {
    if (name == each.name()) found = each;
  });
  return found;
}

any_view view_of(void* data, dtype type, layout order, const shape& size) {
  return {data, type, order, size, order.dense_strides(size), own::info.space};
}

context lend(const call& given, std::size_t bytes) {
  static cublasLtHandle_t handle = nullptr;
  if (given.lends_cublas != 0 && handle == nullptr) cublasLtCreate(&handle);
  return {{given.scratch, bytes}, {}, given.stream, given.lends_cublas != 0 ? handle : nullptr};
}

any_filter filter_of(void* data, dtype type, const filter_shape& size, bool is_local) {
  return {data, type,           size, is_local ? filter_format::local : filter_format::oihw,
          {},   own::info.space};
}

status adopt(const result<any_plan<depthwise>>& plan, call& given) {
  static packed_weights weights;
  const std::string_view operation = given.operation;
  const bool forward = !operation.ends_with("data");
  const dtype type = plan->key().types.src;
  const std::size_t workspace = plan->workspace_bytes();
  given.scratch_bytes = static_cast<index_t>(workspace + plan->packed_bytes());
  pack_step = [=, is_local = operation == "local"](const call& now) {
    const any_const_bias bias(now.bias, type.is_quantized() ? qs32{} : type,
                              forward ? now.outputs : 0);
    const auto packed =
        plan->pack(filter_of(now.second, type, plan->filter_shape(), is_local), bias,
                   {now.scratch + workspace, plan->packed_bytes()}, now.stream);
    weights = *packed;
    return packed.error();
  };
  run_step = [=](const call& now) {
    const layout order = plan->key().layout.src;
    return plan->run(
        view_of(now.first, type, order, forward ? plan->input_shape() : plan->output_shape()),
        weights,
        view_of(now.result, type, order, forward ? plan->output_shape() : plan->input_shape()),
        lend(now, workspace));
  };
  return plan.error();
}

status adopt(const result<any_plan<depthwise_backward_filter>>& plan, call& given) {
  given.scratch_bytes = static_cast<index_t>(plan->workspace_bytes());
  run_step = [=](const call& now) {
    const dtype type = plan->key().types.src;
    const layout order = plan->key().layout.src;
    return plan->run(view_of(now.first, type, order, plan->input_shape()),
                     view_of(now.second, type, order, plan->output_shape()),
                     filter_of(now.result, type, plan->filter_shape(), false),
                     lend(now, plan->workspace_bytes()));
  };
  return plan.error();
}

template <class Spec, class Arguments>
status adopt(const result<unary_plan<Spec, Arguments>>& plan, call& /*given*/) {
  run_step = [=](const call& now) {
    const kernel_key& key = plan->key();
    return plan->run(view_of(now.first, key.types.src, key.layout.src, plan->input_shape()),
                     view_of(now.result, key.types.dst, key.layout.dst, plan->output_shape()),
                     lend(now, 0));
  };
  return plan.error();
}

status plan_call(call& given) {
  const kernel_key key{
      named<dtype, all_dtypes>(given.dtype),
      {named<layout, all_layouts>(given.src_layout), named<layout, all_layouts>(given.dst_layout)},
      own{}};
  const quantization codes{{1}, {1}, {static_cast<float>(given.output_scale)}};
  const depthwise_problem channelwise{given.input,    given.window,
                                      given.stride,   given.pad,
                                      given.dilation, given.outputs / given.input.c,
                                      false,          {},
                                      codes};
  const std::string_view operation = given.operation;
  pack_step = [](const call& /*now*/) { return status{}; };
  if (operation == "depthwise") return adopt(kernels::plan<depthwise>(key, channelwise), given);
  if (operation == "depthwise_backward_data")
    return adopt(kernels::plan<depthwise_backward_data>(key, channelwise), given);
  if (operation == "depthwise_backward_filter")
    return adopt(kernels::plan<depthwise_backward_filter>(key, channelwise), given);
  if (operation == "conv1x1") {
    return adopt(kernels::plan<conv1x1>(
                     key, {given.input, given.outputs, 1, given.stride, given.pad, {}, codes}),
                 given);
  }
  if (operation == "local") {
    return adopt(kernels::plan<local>(
                     key, {given.input, given.outputs, 1, given.window, given.stride, given.pad}),
                 given);
  }
  if (operation == "rotate") return adopt(kernels::plan<rotate>(key, {given.input}), given);
  if (operation == "relayout") return adopt(kernels::plan<relayout>(key, {given.input}), given);
  return {errc::invalid_problem, "the operation is unknown"};
}

const char* text_of(const status& outcome) {
  static std::string kept;
  kept = message(outcome);
  return outcome ? nullptr : kept.c_str();
}

}  // namespace

extern "C" const char* opkiln_bench_plan(call* given) { return text_of(plan_call(*given)); }
extern "C" const char* opkiln_bench_pack(const call* given) { return text_of(pack_step(*given)); }
extern "C" const char* opkiln_bench_run(const call* given) { return text_of(run_step(*given)); }

}  // namespace gpu_bench
