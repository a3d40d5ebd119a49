// The README's first example.
#include <iostream>
#include <vector>

#include <ops/ops.hpp>

namespace ops = opkiln;

int main() {
  const ops::shape size{1, 3, 480, 640};  // Batch, channels, height, width.
  const std::vector<float> image(3UL * 480 * 640, 1);
  const std::vector<float> box(3UL * 3 * 3, 1.0F / 9);
  std::vector<float> blurred(image.size());

  const ops::status done =
      ops::run_depthwise(ops::view<const ops::f32, ops::nchw>(image.data(), size),
                         ops::filter_view<const ops::f32>(box.data(), {3, 1, 3, 3}), /*bias=*/{},
                         ops::view<ops::f32, ops::nchw>(blurred.data(), size), {.padding = 1});
  std::cout << ops::message(done) << ": the corner is " << blurred[0] << '\n';
  return done ? 0 : 1;
}
