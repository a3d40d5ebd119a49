// A camera's BGRA frames, with padded rows, become upright, blurred RGB floats on the program's own
// threads. Everything is planned once, and a frame allocates nothing.
#include <cstddef>
#include <cstdint>
#include <iostream>
#include <vector>

#include <ops/ops.hpp>

#include "pool.hpp"

namespace ops = opkiln;

namespace {

class frame_pipeline {
  using turn = ops::rotate<ops::u8, ops::nhwc, ops::cpu, ops::rotated<ops::rotation::clockwise>>;
  using normalize =
      ops::relayout<ops::from_to<ops::u8, ops::f32>, ops::from_to<ops::nhwc, ops::nchw>, ops::cpu>;
  using blur = ops::depthwise<ops::f32, ops::nchw, ops::cpu, ops::window<3>, ops::stride<2>>;

 public:
  ops::status prepare(const ops::shape& frame, int workers) {
    const auto turning = turn::plan({.input = frame});
    if (!turning) return turning.error();
    const auto normalizing = normalize::plan(
        {.input = turning->output_shape(), .channels = {2, 1, 0}, .scale = 1 / 255.0F});
    if (!normalizing) return normalizing.error();
    const auto blurring = blur::plan({.input = normalizing->output_shape(), .padding = 1});
    if (!blurring) return blurring.error();
    turn_ = *turning;
    normalize_ = *normalizing;
    blur_ = *blurring;

    upright_.resize(ops::view<ops::u8, ops::nhwc>::storage_size(turn_.output_shape()));
    planes_.resize(ops::view<ops::f32, ops::nchw>::storage_size(blur_.input_shape()));
    workspace_.resize(blur_.workspace_bytes(workers));
    storage_.resize(blur_.packed_bytes());
    const std::vector<float> box(ops::filter_elements(blur_.filter_shape()), 1.0F / 9);
    const auto packed = blur_.pack({box.data(), blur_.filter_shape()}, storage_);
    weights_ = *packed;
    return packed.error();
  }

  [[nodiscard]] const ops::shape& output_shape() const { return blur_.output_shape(); }

  ops::status run(ops::view<const ops::u8, ops::nhwc> frame, ops::view<ops::f32, ops::nchw> result,
                  ops::executor_ref threads) {
    const ops::view<ops::u8, ops::nhwc> upright(upright_.data(), turn_.output_shape());
    const ops::view<ops::f32, ops::nchw> planes(planes_.data(), blur_.input_shape());
    const ops::context resources{workspace_, threads};
    if (auto done = turn_.run(frame, upright, resources); !done) return done;
    if (auto done = normalize_.run(upright, planes, resources); !done) return done;
    return blur_.run(planes, weights_, result, resources);
  }

 private:
  turn::plan_type turn_;
  normalize::plan_type normalize_;
  blur::plan_type blur_;
  ops::packed_weights weights_;
  std::vector<std::byte> storage_;
  std::vector<std::byte> workspace_;
  std::vector<std::uint8_t> upright_;
  std::vector<float> planes_;
};

}  // namespace

int main() {
  // The driver pads each row to 4096 bytes. The upper half of the picture is red, the rest blue.
  const ops::shape size{1, 4, 720, 1000};
  std::vector<std::uint8_t> driver_memory(720UL * 4096, 77);
  const ops::view<ops::u8, ops::nhwc> frame(driver_memory.data(), size, ops::row_stride(4096));
  for (ops::index_t y = 0; y < size.h; ++y) {
    for (ops::index_t x = 0; x < size.w; ++x) {
      for (ops::index_t c = 0; c < 4; ++c) frame(0, c, y, x) = c == (y < 360 ? 2 : 0) ? 255 : 0;
    }
  }

  pool threads(4);
  frame_pipeline pipeline;
  ops::status done = pipeline.prepare(size, threads.workers());
  std::vector<float> floats(ops::view<ops::f32, ops::nchw>::storage_size(pipeline.output_shape()));
  const ops::view<ops::f32, ops::nchw> result(floats.data(), pipeline.output_shape());
  if (done) done = pipeline.run(frame, result, threads);
  if (!done) {
    std::cerr << ops::message(done) << '\n';
    return 1;
  }
  for (const ops::index_t x : {10, 350}) {
    std::cout << "RGB at column " << x << ':';
    for (ops::index_t c = 0; c < 3; ++c) std::cout << ' ' << result(0, c, 499, x);
    std::cout << '\n';
  }
  return 0;
}
