// A MegDNN call of each operator, and what takes its place. docs/megdnn.md has the whole mapping.
//
//     c++ -std=c++20 -O2 -I"$(opkiln path include)" port.cpp -o port && ./port
#include <cstddef>
#include <cstdint>
#include <iostream>
#include <vector>

#include <ops/ops.hpp>

namespace ops = opkiln;

namespace {

template <class Element>
bool show(const char* title, const ops::status& done, const std::vector<Element>& values) {
  std::cout << title << ':';
  for (const Element value : values) std::cout << ' ' << +value;
  std::cout << (done ? "" : ": " + ops::message(done)) << '\n';
  return static_cast<bool>(done);
}

// ConvBias, with sparse = GROUP, format = NCHW44, pad 1 and RELU, in QuantizedS8. The filter is
// (C/4, 1, 1, 3, 3, 4), and the input (1, C/4, 1, 2, 4).
bool channel_wise() {
  const std::vector<std::int8_t> src{1, 2, 3, -4, 4, 3, 2, 1};
  const std::vector<std::int8_t> filter(9UL * 4, 1);
  const std::vector<std::int32_t> bias{0, 2, 4, 0};
  std::vector<std::int8_t> dst(8);
  const ops::shape size{1, 4, 1, 2};
  const ops::status done = ops::run_depthwise(
      ops::view<const ops::qs8, ops::nchw44>(src.data(), size),
      ops::filter_view<const ops::qs8>(filter.data(), {4, 1, 3, 3}, ops::filter_format::oihw4o),
      bias, ops::view<ops::qs8, ops::nchw44>(dst.data(), size),
      {.padding = 1,
       .activation = ops::relu{},
       .quantization = {
           .src = {0.5F}, .filter = {1}, .dst = {1}, .rounding = ops::rounding::megdnn}});
  return show("channel-wise", done, dst);
}

// ConvBias with a 1x1 window in NCHW, and z. With z, or to pack the filter once, make a plan.
bool one_by_one() {
  const std::vector<float> src{1, 2, 10, 20};
  const std::vector<float> filter{1, -1};
  const std::vector<float> z{100, 200};
  std::vector<float> dst(2);
  const auto plan =
      ops::conv1x1<ops::f32, ops::nchw, ops::cpu>::plan({.input = {1, 2, 1, 2}, .outputs = 1});
  std::vector<std::byte> workspace(plan->plain_workspace_bytes());
  const ops::status done =
      plan->run({src.data(), plan->input_shape()}, {filter.data(), plan->filter_shape()},
                /*bias=*/{}, {.residual = {z.data(), plan->output_shape()}},
                {dst.data(), plan->output_shape()}, {workspace});
  return show("1x1", done, dst);
}

// Local, with mode = CONVOLUTION. The filter is (OH, OW, IC, FH, FW, OC) = (1, 2, 1, 1, 2, 1).
bool locally_connected() {
  const std::vector<float> src{1, 2, 3};
  const std::vector<float> filter{1, 10, 100, 1000};
  std::vector<float> dst(2);
  const ops::status done =
      ops::run_local(ops::view<const ops::f32, ops::nchw>(src.data(), {1, 1, 1, 3}),
                     ops::filter_view<const ops::f32>(filter.data(), {1, 1, 1, 2, {1, 2}},
                                                      ops::filter_format::local),
                     {}, ops::view<ops::f32, ops::nchw>(dst.data(), {1, 1, 1, 2}), {.flip = true});
  return show("local", done, dst);
}

// RelayoutFormat, with mode = NCHW_NHWCD4.
bool relayout_format() {
  namespace megdnn = ops::megdnn;
  const std::vector<float> src{1, 2, 3, 4, 5, 6};
  const megdnn::relayout_param param{megdnn::relayout_mode::NCHW_NHWCD4};
  const auto made = megdnn::deduce(param, {1, 3, 1, 2}, ops::f32{});
  std::vector<float> dst(made->bytes / sizeof(float));
  const ops::status done = megdnn::relayout_format<megdnn::relayout_kernels<ops::cpu, ops::f32>>(
      param, {src.data(), ops::f32{}, {1, 3, 1, 2}}, {dst.data(), ops::f32{}, made->shape});
  return show("relayout", done, dst);
}

// Rotate, with clockwise = false, of (N, H, W, C) = (1, 2, 3, 1).
bool quarter_turn() {
  const std::vector<std::uint8_t> src{1, 2, 3, 4, 5, 6};
  std::vector<std::uint8_t> dst(6);
  const ops::status done =
      ops::run_rotate(ops::view<const ops::u8, ops::nhwc>(src.data(), {1, 1, 2, 3}),
                      ops::view<ops::u8, ops::nhwc>(dst.data(), {1, 1, 3, 2}),
                      {.rotation = ops::rotation::counterclockwise});
  return show("rotate", done, dst);
}

}  // namespace

int main() {
  return channel_wise() && one_by_one() && locally_connected() && relayout_format() &&
                 quarter_turn()
             ? 0
             : 1;
}
