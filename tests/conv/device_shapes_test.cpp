// The shapes that GPU kernels have paths for, and that small random problems seldom reach: aligned
// vectors, wide tiles, several tiles and slices, and the products that go to a library.
#include <algorithm>
#include <array>
#include <utility>

#include "conv/agreement.hpp"
#include "conv/generate.hpp"
#include "support/check.hpp"

namespace {

using namespace testing;  // NOLINT(google-build-using-namespace)

// Mostly a multiple of `unit`.
index_t pick_round(index_t unit, index_t least, index_t most) {
  return one_in(4) ? pick(least, most) : unit * pick((least + unit - 1) / unit, most / unit);
}

conv_problem pick_kernel(family kind, role pass) {
  return {kind, pass, pick_from(conv_signatures(kind, pass)), pick_from(conv_layouts())};
}

void depthwise_tiles(engine which) {
  for (const role pass : all_roles) {
    check_property(
        40,
        [&] {
          conv_problem p = pick_kernel(family::depthwise, pass);
          const index_t window = pick_from(std::array{3, 3, 5, 7, 13, 31});
          const bool is_large = window > 7;
          p.window = window;
          p.padding = window / 2;
          p.stride = pick(1, 2);
          p.input = {pick(1, 2), pick_round(4, 1, is_large ? 4 : 8), pick(9, is_large ? 20 : 70),
                     pick_round(4, 4, is_large ? 20 : 140)};
          require_agreement(subject_of(which), pick_epilogue(p));
        },
        name_of(family::depthwise, pass));
  }
}

// Halves and bytes, 16 bytes at a time.
void depthwise_vectors(engine which) {
  check_property(120, [&] {
    conv_problem p = pick_kernel(family::depthwise, role::forward);
    p.layout = one_in(2) ? ops::layout(ops::nhwc{}) : ops::nchw16c{};
    p.window = {pick_from(std::array{3, 5, 7}), pick(1, 3)};
    p.padding = {p.window.h / 2, 1};
    p.stride = pick(1, 2);
    p.input = {pick(1, 2), 16 * pick(1, 3), pick(1, 12), pick(1, 6)};
    require_agreement(subject_of(which),
                      one_in(2) && !p.types.src.is_quantized() ? p : pick_epilogue(p));
  });
}

// Few pixels, whose long sums the groups of a block share out.
void streamed_products(engine which) {
  check_property(80, [&] {
    conv_problem p = pick_kernel(family::conv1x1, one_in(4) ? role::backward_data : role::forward);
    p.input = {pick(1, 2), pick_round(16, 250, 700), pick(1, 4), pick(1, 5)};
    p.outputs = pick_round(8, 1, 90);
    if (p.pass == role::backward_data) std::swap(p.input.c, p.outputs);
    if (one_in(4)) p.stride = 2;
    require_agreement(subject_of(which), pick_epilogue(p));
  });
}

void conv1x1_tiles(engine which) {
  for (const role pass : all_roles) {
    check_property(
        pass == role::forward ? 80 : 30,
        [&] {
          conv_problem p = pick_kernel(family::conv1x1, pass);
          const bool many_pixels = pass == role::backward_filter && one_in(2);
          p.input = {pick(1, 2), pick_round(16, 16, many_pixels ? 48 : 96),
                     pick(1, many_pixels ? 30 : 6), pick_round(16, 16, 48)};
          p.outputs = pick_round(4, 16, many_pixels ? 40 : 80);
          require_agreement(subject_of(which), pick_epilogue(p));
        },
        name_of(family::conv1x1, pass));
  }
}

void local_tiles(engine which) {
  for (const role pass : all_roles) {
    check_property(
        24,
        [&] {
          conv_problem p = pick_kernel(family::local, pass);
          p.window = pick(1, 2);
          p.padding = {pick(0, 1), 0, 0, pick(0, 1)};
          p.input = {pick(9, 70), pick_round(8, 8, 48), 2, 2};
          p.outputs = pick_round(8, 8, 48);
          require_agreement(subject_of(which), pick_epilogue(p));
        },
        name_of(family::local, pass));
  }
}

// No tile of shared memory holds these.
void huge_windows(engine which) {
  check_property(4, [&] {
    conv_problem p = pick_kernel(family::depthwise, pick_from(all_roles));
    p.window = one_in(2) ? ops::size2{230, 230} : ops::size2{2, 1100};
    p.input = {1, 2, p.window.h + 1, p.window.w};
    if (p.pass == role::backward_data) p.window = {p.input.h = 1, p.input.w = 1100};
    require_agreement(subject_of(which), pick_epilogue(p));
  });
}

void library_products(engine which) {
  for (const role pass : all_roles) {
    check_property(
        120,
        [&] {
          conv_problem p = pick_kernel(family::conv1x1, pass);
          if (!p.types.src.is_float())
            p.types = signatures_of<ops::local>.at(static_cast<std::size_t>(pick(0, 2)));
          p.layout = one_in(2) ? ops::layout(ops::nchw{}) : ops::nhwc{};
          p.input = {pick(1, 3), one_in(4) ? pick(512, 520) : pick_round(8, 1, 40), pick(1, 3),
                     pick_round(4, 1, 12)};
          p.outputs = pick_round(4, 1, 24);
          require_agreement(subject_of(which), one_in(2) ? p : pick_epilogue(p));
        },
        name_of(family::conv1x1, pass));
  }
  check_property(10, [&] {
    conv_problem p{.kind = family::local, .layout = pick_from(conv_layouts())};
    p.groups = pick(1, 2);
    p.outputs = p.groups * pick(128, 131);
    p.input = {pick(64, 66), p.groups * pick(1, 2), 2, 2};
    p.window = {2, 1};
    p.padding = {0, 0, pick(0, 1), 0};
    p.flip = one_in(2);
    require_agreement(subject_of(which), pick_epilogue(p));
  });
}

}  // namespace

TEST_ON_EACH_DEVICE("depthwise on several tiles", depthwise_tiles)
TEST_ON_EACH_DEVICE("depthwise in whole vectors", depthwise_vectors)
TEST_ON_EACH_DEVICE("conv1x1 with long sums", streamed_products)
TEST_ON_EACH_DEVICE("conv1x1 on wide, aligned tiles", conv1x1_tiles)
TEST_ON_EACH_DEVICE("local on larger batches", local_tiles)
TEST_ON_EACH_DEVICE("windows past shared memory", huge_windows)
TEST_WITH_EACH_LIBRARY("products through a library", library_products)
