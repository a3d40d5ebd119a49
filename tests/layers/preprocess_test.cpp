// preprocess against its steps taken one by one in double, and against the reference's bits.
#include <algorithm>
#include <array>
#include <boost/mp11/algorithm.hpp>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <random>
#include <vector>

#include <ops/backend/cpu/preprocess.hpp>
#include <ops/backend/reference/preprocess.hpp>

#include "support/check.hpp"
#include "support/guarded_buffer.hpp"
#include "support/subject.hpp"
#include "support/threads.hpp"

namespace preprocess_test {
namespace {

using ops::index_t, ops::pixel_format, testing::engine;
using color = std::array<double, 3>;
using image = std::vector<std::vector<color>>;

struct dice {
  std::mt19937 random{1};

  index_t operator()(index_t low, index_t high) {
    return std::uniform_int_distribution<index_t>(low, high)(random);
  }
  index_t side() { return (*this)(1, (*this)(0, 2) == 0 ? 5 : (*this)(0, 3) == 0 ? 150 : 40); }
};

// Noise in planes that each touch an inaccessible page.
struct noisy_frame {
  std::vector<testing::guarded_buffer> planes;
  ops::frame frame;

  noisy_frame(const ops::preprocess_problem& problem, dice& roll) {
    const auto [h, w] = problem.frame;
    const index_t pairs = (w + 1) / 2;
    const index_t first_rows[]{w, w, w, 4 * pairs, 4 * pairs, 3 * w, 3 * w, 4 * w, 4 * w, w};
    const int format = static_cast<int>(problem.format);
    const int count = format < 2 ? 2 : format == 2 ? 3 : 1;
    for (int i = 0; i < count; ++i) {
      const index_t row = i == 0 ? first_rows[format] : pairs * (4 - count);
      const index_t step = row + (roll(0, 1) * roll(1, 9));
      const index_t bytes = ((i == 0 ? h - 1 : (h - 1) / 2) * step) + row;
      planes.emplace_back(bytes, roll(0, 1) == 0 ? testing::guard::end : testing::guard::start);
      for (std::byte& each : planes.back().bytes()) each = static_cast<std::byte>(roll.random());
      frame.planes[i] = {reinterpret_cast<const std::uint8_t*>(planes.back().data()), step};
    }
    frame.crop = {0, 0, w, h};
    if (roll(0, 1) == 0) return;
    frame.crop = {roll(0, w - 1), roll(0, h - 1)};
    frame.crop.width = roll(1, w - frame.crop.x);
    frame.crop.height = roll(1, h - frame.crop.y);
  }
};

color samples_at(pixel_format format, const ops::frame& frame, index_t y, index_t x) {
  const auto at = [&](int plane, index_t byte) -> double {
    return frame.planes[plane]
        .data[((plane > 0 ? y / 2 : y) * frame.planes[plane].row_bytes) + byte];
  };
  const index_t even = x / 2 * 2;
  if (format == pixel_format::nv12) return {at(0, x), at(1, even), at(1, even + 1)};
  if (format == pixel_format::nv21) return {at(0, x), at(1, even + 1), at(1, even)};
  if (format == pixel_format::i420) return {at(0, x), at(1, x / 2), at(2, x / 2)};
  if (format == pixel_format::yuyv)
    return {at(0, 2 * x), at(0, (2 * even) + 1), at(0, (2 * even) + 3)};
  if (format == pixel_format::uyvy)
    return {at(0, (2 * x) + 1), at(0, 2 * even), at(0, (2 * even) + 2)};
  if (format == pixel_format::grey) return {at(0, x), at(0, x), at(0, x)};
  const index_t first = x * (format >= pixel_format::rgba ? 4 : 3);
  const index_t red = format == pixel_format::bgr || format == pixel_format::bgra ? 2 : 0;
  return {at(0, first + red), at(0, first + 1), at(0, first + 2 - red)};
}

color converted(const ops::preprocess_problem& problem, color c) {
  const bool is_grey = problem.channels == ops::channel_order::grey;
  if (problem.format <= pixel_format::uyvy) {
    const bool is_709 = problem.color_space >= ops::color_space::bt709;
    const bool is_full = static_cast<int>(problem.color_space) % 2 == 1;
    const double kr = is_709 ? 0.2126 : 0.299;
    const double kb = is_709 ? 0.0722 : 0.114;
    const double y = is_full ? c[0] : std::max(c[0] - 16, 0.0) * 255 / 219;
    const double gain = is_grey ? 0 : is_full ? 2 : 2 * 255.0 / 224;
    const double r = y + (gain * (1 - kr) * (c[2] - 128));
    const double b = y + (gain * (1 - kb) * (c[1] - 128));
    c = {r, (y - (kr * r) - (kb * b)) / (1 - kr - kb), b};
    for (double& each : c) each = std::clamp(each, 0.0, 255.0);
  }
  if (is_grey) c[0] = (0.299 * c[0]) + (0.587 * c[1]) + (0.114 * c[2]);
  if (problem.channels == ops::channel_order::bgr) std::swap(c[0], c[2]);
  return c;
}

image transposed(const image& from) {
  image to(from[0].size());
  for (const auto& row : from) {
    for (std::size_t x = 0; x < row.size(); ++x) to[x].push_back(row[x]);
  }
  return to;
}

double share_of(ops::sampling method, index_t input, index_t inputs, index_t output,
                index_t outputs) {
  if (method == ops::sampling::nearest)
    return ((2 * output) + 1) * inputs / (2 * outputs) == input ? 1 : 0;
  const double scale = static_cast<double>(inputs) / static_cast<double>(outputs);
  const double start = static_cast<double>(output) * scale;
  const auto at = static_cast<double>(input);
  if (method == ops::sampling::area)
    return std::max(std::min(start + scale, at + 1) - std::max(start, at), 0.0) / scale;
  const double centre = std::clamp(start + (scale / 2) - 0.5, 0.0, static_cast<double>(inputs - 1));
  return std::max(1 - std::abs(centre - at), 0.0);
}

// To a height of `extent`. `scale` is the other axis's, as inputs and outputs, if that decides.
image resized(image from, const ops::preprocess_problem& problem, index_t extent,
              ops::size2 scale) {
  const auto rounded = [](index_t a, index_t b) { return std::max<index_t>((a + (b / 2)) / b, 1); };
  index_t outputs = extent;
  if (scale && problem.fit == ops::fit::letterbox)
    outputs = rounded(std::ssize(from) * scale.w, scale.h);
  if (scale && problem.fit == ops::fit::center_crop) {
    const index_t kept = rounded(extent * scale.h, scale.w);
    from.erase(from.begin(), from.begin() + ((std::ssize(from) - kept) / 2));
    from.resize(kept);
  }
  const auto [red, green, blue] = problem.fill;
  image to(extent, std::vector(from[0].size(), color{1.0 * red, 1.0 * green, 1.0 * blue}));
  for (index_t y = 0; y < outputs; ++y) {
    auto& row = to[y + ((extent - outputs) / 2)];
    std::ranges::fill(row, color{});
    for (index_t i = 0; i < std::ssize(from); ++i) {
      const double share = share_of(problem.sampling, i, std::ssize(from), y, outputs);
      for (std::size_t at = 0; share > 0 && at < 3 * row.size(); ++at)
        row[at / 3][at % 3] += share * from[i][at / 3][at % 3];
    }
  }
  return to;
}

image step_by_step(const ops::preprocess_problem& problem, const ops::frame& frame) {
  image picture(frame.crop.height);
  for (index_t y = 0; y < frame.crop.height; ++y) {
    for (index_t x = 0; x < frame.crop.width; ++x) {
      const color samples = samples_at(problem.format, frame, frame.crop.y + y, frame.crop.x + x);
      picture[y].push_back(converted(problem, samples));
    }
  }
  const int quarters[]{1, 3, 2};
  for (int i = problem.rotation ? quarters[static_cast<int>(*problem.rotation)] : 0; i > 0; --i) {
    std::ranges::reverse(picture);
    picture = transposed(picture);
  }
  for (auto& row : picture) {
    if (problem.mirror) std::ranges::reverse(row);
  }
  const ops::size2 down{std::ssize(picture), problem.output.h};
  const ops::size2 across{std::ssize(picture[0]), problem.output.w};
  const bool follows_width =
      (across.h * down.w > down.h * across.w) == (problem.fit == ops::fit::letterbox);
  picture = resized(picture, problem, down.w, follows_width ? across : ops::size2{});
  return transposed(
      resized(transposed(picture), problem, across.w, follows_width ? ops::size2{} : down));
}

ops::preprocess_problem any_problem(dice& roll) {
  ops::preprocess_problem problem{.format = static_cast<pixel_format>(roll(0, 9)),
                                  .frame = {roll.side(), roll.side()},
                                  .color_space = static_cast<ops::color_space>(roll(0, 3)),
                                  .mirror = roll(0, 1) == 1,
                                  .output = {roll.side(), roll.side()},
                                  .sampling = static_cast<ops::sampling>(roll(0, 2)),
                                  .fit = static_cast<ops::fit>(roll(0, 2)),
                                  .channels = static_cast<ops::channel_order>(roll(0, 2)),
                                  .fill = {114, 3, 250},
                                  .mean = {120, 100.5F, 3},
                                  .deviation = {60, -50, 128},
                                  .dst = {0.02F, 7}};
  if (roll(0, 3) == 0) problem.output = problem.frame;
  if (roll(0, 3) > 0) problem.rotation = static_cast<ops::rotation>(roll(0, 2));
  return problem;
}

template <class Dtype, class Layout, class Backend>
std::vector<std::byte> bytes_from(const ops::preprocess_problem& problem, const ops::frame& frame,
                                  ops::executor_ref threads = {},
                                  testing::stage* device = nullptr) {
  testing::stage host;
  testing::stage& stage = device != nullptr ? *device : host;
  using output = ops::view<Dtype, Layout, Backend::info.space>;
  const auto plan = ops::preprocess<Dtype, Layout, Backend>::plan(problem);
  REQUIRE(plan);
  const testing::guarded_buffer memory(output::storage_size(plan->output_shape()) *
                                       sizeof(typename output::element));
  const testing::guarded_buffer workspace(plan->workspace_bytes(threads.workers()));
  const output dst(reinterpret_cast<typename output::element*>(stage.place(memory.bytes())),
                   plan->output_shape());
  REQUIRE(stage.finished(plan->run(frame, dst, stage.lend(workspace.bytes(), threads))));
  return {memory.bytes().begin(), memory.bytes().end()};
}

// `unit` is the step of the dtype's outputs, in normalised values.
template <class Dtype, class Layout, class Backend>
void check_random_problems(int count, double unit) {
  using element = ops::storage_t<Dtype>;
  dice roll;
  testing::racing_executor threads(3);
  for (int i = 0; i < count; ++i) {
    CAPTURE(i);
    const ops::preprocess_problem problem = any_problem(roll);
    const noisy_frame noise(problem, roll);
    const auto bytes = bytes_from<Dtype, Layout, Backend>(problem, noise.frame, threads);
    if constexpr (!std::is_same_v<Backend, ops::reference>) {
      REQUIRE(bytes == bytes_from<Dtype, Layout, ops::reference>(problem, noise.frame));
      continue;
    }
    const image wanted = step_by_step(problem, noise.frame);
    const auto [h, w] = problem.output;
    const index_t channels = problem.channels == ops::channel_order::grey ? 1 : 3;
    const ops::view<const Dtype, Layout> found(reinterpret_cast<const element*>(bytes.data()),
                                               {1, channels, h, w});
    double worst = 0;  // In levels, beyond the dtype's rounding.
    for (index_t at = 0; at < std::max<index_t>(channels, Layout::info.block) * h * w; ++at) {
      const auto [c, y, x] = std::array{at / (h * w), at / w % h, at % w};
      double value = static_cast<float>(found(0, c, y, x));
      double right = c < channels ? (wanted[y][x][c] - problem.mean[c]) / problem.deviation[c] : 0;
      if constexpr (std::is_integral_v<element>) {
        value = (value - 7) * unit;
        right =
            std::clamp(right, (Dtype::info.lowest - 7) * unit, (Dtype::info.highest - 7) * unit);
      }
      const double error = std::abs(value - right) - (unit / 2);
      worst = std::max(worst, error * (c < channels ? std::abs(problem.deviation[c]) : 1e9));
    }
    REQUIRE(worst < 0.2);
  }
}

template <class Backend>
void check_each_output() {
  check_random_problems<ops::f32, ops::nchw, Backend>(400, 0);
  check_random_problems<ops::qs8, ops::nhwc, Backend>(200, 0.02);
  check_random_problems<ops::qa8, ops::nhwcd4, Backend>(40, 0.02);
  check_random_problems<ops::f16, ops::nchw88, Backend>(40, 0x1p-8);
}

void check_engine(engine chosen) {
  boost::mp11::mp_with_index<testing::host_engines.size()>(
      static_cast<std::size_t>(chosen), [](auto number) {
        constexpr engine which = testing::host_engines[number];
        if constexpr (which == engine::reference) {
          check_each_output<ops::reference>();
        } else if constexpr (testing::is_built(which)) {
          check_each_output<ops::cpu_with<testing::isa_of<which>>>();
        }
      });
}
TEST_ON_EACH_ENGINE("preprocess equals its steps", check_engine)

template <class Dtype, class Layout>
void check_on_device(engine which, int count) {
  dice roll;
  for (int i = 0; i < count; ++i) {
    CAPTURE(i);
    const ops::preprocess_problem problem = any_problem(roll);
    const noisy_frame noise(problem, roll);
    const auto wanted = bytes_from<Dtype, Layout, ops::reference>(problem, noise.frame);
    const auto stage = testing::stage_of(which);
    ops::frame placed = noise.frame;
    for (std::size_t plane = 0; plane < noise.planes.size(); ++plane) {
      placed.planes[plane].data =
          reinterpret_cast<const std::uint8_t*>(stage->place(noise.planes[plane].bytes()));
    }
    testing::on_device_of(which, [&]<class Backend>(Backend /*where*/) {
      REQUIRE(bytes_from<Dtype, Layout, Backend>(problem, placed, {}, stage.get()) == wanted);
    });
  }
}

[[maybe_unused]] void check_device(engine which) {
  check_on_device<ops::f32, ops::nchw>(which, 60);
  check_on_device<ops::qs8, ops::nhwc>(which, 30);
  check_on_device<ops::qa8, ops::nhwcd4>(which, 10);
  check_on_device<ops::f16, ops::nchw88>(which, 10);
}
TEST_ON_EACH_DEVICE("preprocess has the bits of the reference", check_device)

using best = ops::cpu_with<testing::isa_of<testing::best_built()>, ops::isa::mcu>;
constexpr ops::preprocess_problem upright{.format = pixel_format::i420,
                                          .frame = {20, 40},
                                          .rotation = ops::rotation::clockwise,
                                          .output = {10, 11},
                                          .fit = ops::fit::letterbox,
                                          .dst = {1, -128}};

TEST_CASE("a constant plan of preprocess finds planes that follow each other") {
  dice roll;
  std::vector<std::uint8_t> pixels(48 * 20 * 3 / 2);
  for (auto& each : pixels) each = static_cast<std::uint8_t>(roll.random());
  const std::uint8_t* const y = pixels.data();
  using plan = ops::constant_plan<ops::preprocess<ops::qs8, ops::nhwc, best>, upright>;
  std::vector<std::byte> workspace(plan::workspace_bytes());
  std::vector<std::byte> found(330);
  auto* const dst = reinterpret_cast<std::int8_t*>(found.data());
  const auto wanted = [](const ops::frame& whole) {
    return bytes_from<ops::qs8, ops::nhwc, ops::reference>(upright, whole);
  };
  REQUIRE(plan::run(y, dst, {workspace}));
  CHECK(found == wanted({.planes = {{y, 40}, {y + 800, 20}, {y + 1000, 20}}}));
  REQUIRE(plan::run({.planes = {{y, 48}}}, dst, {workspace}));
  CHECK(found == wanted({.planes = {{y, 48}, {y + 960, 24}, {y + 1200, 24}}}));
}

TEST_CASE("preprocess refuses what it cannot do, and writes nothing") {
  using kernel = ops::preprocess<ops::qs8, ops::nhwc, ops::reference>;
  const auto refuses = [](auto change, const char* words) {
    ops::preprocess_problem problem = upright;
    change(problem);
    testing::check_error(kernel::plan(problem).error(), ops::errc::invalid_problem, words);
  };
  refuses([](auto& problem) { problem.frame.w = 16385; }, "frame:");
  refuses([](auto& problem) { problem.output = {}; }, "output:");
  refuses([](auto& problem) { problem.dst = {}; }, "dst:");
  refuses([](auto& problem) { problem.deviation[1] = 0; }, "channel 1");
  refuses([](auto& problem) { problem.mean[2] = NAN; }, "channel 2");
  refuses([](auto& problem) { problem.dst.scale = 0.001F; }, "over 256 codes");

  std::vector<std::int8_t> memory(2000, 5);
  const auto* const y = reinterpret_cast<const std::uint8_t*>(memory.data());
  const auto run = [&](const ops::frame& frame) {
    return kernel::plan(upright)->run(frame, {memory.data() + 1200, {1, 3, 10, 11}});
  };
  const auto invalid = ops::errc::invalid_tensor;
  testing::check_error(run({}), invalid, "null");
  testing::check_error(run({.planes = {{y, 39}}}), invalid, "at least 40");
  testing::check_error(run({.planes = {{y}}, .crop = {30, 0, 11, 5}}), invalid, "crop:");
  testing::check_error(run({.planes = {{y}}, .crop = {3, 3, 0, 5}}), invalid, "crop:");
  testing::check_error(run({.planes = {{y + 1}}}), ops::errc::overlap, "plane 2");
  CHECK(std::ranges::count(memory, 5) == 2000);
  CHECK(run({.planes = {{y}}}));
}

TEST_CASE("a box of the output is found in the frame") {
  // The crop becomes 5 pixels wide from x = 3 on, and 10 high.
  const auto edges = [](const ops::preprocess_problem& problem, ops::box found) {
    const ops::box in_frame = *ops::box_in_frame(problem, found, {8, 4, 32, 16});
    return std::array{std::lround(in_frame.left), std::lround(in_frame.top),
                      std::lround(in_frame.right), std::lround(in_frame.bottom)};
  };
  CHECK(edges(upright, {0, 0, 11, 10}) == std::array{8L, 4L, 40L, 20L});
  CHECK(edges(upright, {3, 0, 4.25F, 5}) == std::array{8L, 16L, 24L, 20L});
  ops::preprocess_problem mirrored = upright;
  mirrored.mirror = true;
  CHECK(edges(mirrored, {3, 0, 4.25F, 5}) == std::array{8L, 4L, 24L, 8L});
  CHECK(!ops::box_in_frame({}, {}));
}

}  // namespace
}  // namespace preprocess_test
