// The layers that networks are made of. CPU kernels have direct paths for them, each with edges of
// its own, which problems that are random in every way seldom reach.
#include <algorithm>
#include <array>

#include "conv/agreement.hpp"
#include "conv/generate.hpp"
#include "conv/worked_case.hpp"
#include "support/check.hpp"

namespace {

using namespace testing;  // NOLINT(google-build-using-namespace)

index_t pick_channels() { return one_in(2) ? 16 * pick(1, 5) : pick(5, 84); }

// Those that read and write the same dtype, mostly with an epilogue that a tile applies itself.
void check_layers(engine which, family kind, role pass, int cases,
                  void (*pick_layer)(conv_problem&)) {
  for_each_kernel(kind, pass, [&](const conv_problem& kernel) {
    if (kernel.types.src != kernel.types.dst) return;
    const auto agrees = [&] {
      conv_problem p = kernel;
      pick_layer(p);
      p = pick_epilogue(p);
      if (!one_in(8)) p.quantization.rounding = ops::rounding::nearest_even;
      if (p.activation.function > ops::activation::kind::clamp) p.activation = {};
      require_agreement(subject_of(which), p);
    };
    check_property(kernel.types.src.bits() == 16 ? cases / 4 : cases, agrees, kernel.describe());
  });
}

void pick_depthwise(conv_problem& p) {
  const index_t window = pick_from(std::array{3, 3, 3, 3, 5, 7, 2, 4, 9});
  const auto pad = [window] { return one_in(6) ? pick(0, window) : window / 2; };
  p.window = window;
  p.stride = pick(1, 2);
  p.padding = {pad(), pad(), pad(), pad()};
  p.input = {
      one_in(4) ? 2 : 1, pick_channels(),
      pick(std::max<index_t>(window - p.padding.top - p.padding.bottom, 1), 9),
      pick(std::max<index_t>(window - p.padding.left - p.padding.right, 1), one_in(3) ? 36 : 17)};
  // Codes in NHWC go four vectors of channels at a time.
  if (p.types.src.bits() == 8 && window == 3 && one_in(2)) p.input.c = pick(64, 210);
  if (one_in(5)) {  // The last layers: a tiny map with many channels.
    p.input.c = pick(64, 150);
    p.input.w = std::max<index_t>(window - p.padding.left - p.padding.right, pick(1, 4));
  }
}

void pick_conv1x1(conv_problem& p) {
  p.input = {one_in(4) ? 2 : 1, one_in(8) ? pick(97, 200) : pick(1, 40), pick(1, 4), pick(1, 36)};
  p.outputs = pick_channels();
}

// More inputs than one block holds, so that sums grow in the output, pass by pass.
void pick_deep_conv1x1(conv_problem& p) {
  p.input = {1, pick(257, 520), 1, pick(128, 170)};
  p.outputs = one_in(2) ? 16 * pick(1, 2) : pick(5, 30);
}

void depthwise_layers(engine which) {
  for (const role pass : all_roles)
    check_layers(which, family::depthwise, pass, pass == role::forward ? 40 : 12, pick_depthwise);
}

void conv1x1_layers(engine which) {
  check_layers(which, family::conv1x1, role::forward, 20, pick_conv1x1);
  for (const ops::layout order : {ops::layout(ops::nhwc{}), ops::layout(ops::nchw16c{})}) {
    check_property(20, [&] {
      conv_problem p{.kind = family::conv1x1, .layout = order, .activation = ops::relu6{}};
      pick_deep_conv1x1(p);
      require_agreement(subject_of(which), p);
    });
  }
}

// Every split of the outputs into panels, on rows that are long enough for each kind of tile.
void conv1x1_outputs(engine which) {
  for (index_t outputs = 1; outputs <= 84; outputs += outputs < 24 ? 1 : 4) {
    const ops::shape size{1, outputs, 1, 48};
    worked_case{
        .problem = {.kind = family::conv1x1, .input = {1, 3, 1, size.w}, .outputs = outputs},
        .input = [](const ops::shape& at) { return at.w; },
        .weight = [](const tap& at) { return at.o; }}
        .gives(which, size, [](const ops::shape& at) { return 3 * at.w * at.c; });
  }
}

}  // namespace

TEST_ON_EACH_ISA("usual depthwise layers agree with the reference", depthwise_layers)
TEST_ON_EACH_ISA("usual conv1x1 layers agree with the reference", conv1x1_layers)
TEST_ON_EACH_ISA("conv1x1 takes any number of outputs", conv1x1_outputs)
