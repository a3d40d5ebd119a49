#include "operands.hpp"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <cstring>
#include <new>
#include <random>

namespace bench {
namespace {

std::vector<float> random_values(index_t count, int lowest, float unit, unsigned seed) {
  std::minstd_rand random(seed);
  std::vector<float> values(static_cast<std::size_t>(count));
  for (float& value : values)
    value = static_cast<float>(lowest + static_cast<int>((random() >> 8) % 255)) * unit;
  return values;
}

// Calls `visit` with the input that one tap of an output reads, unless that is padding.
template <class Visit>
void for_tap(const workload& w, const ops::shape& out, index_t channel, ops::size2 tap,
             const Visit& visit) {
  const ops::shape in{out.n, channel, (out.h * w.stride) - w.pad + (tap.h * w.dilation),
                      (out.w * w.stride) - w.pad + (tap.w * w.dilation)};
  if (in.h >= 0 && in.h < w.input.h && in.w >= 0 && in.w < w.input.w) visit(in);
}

double forward(const operands& given, const ops::shape& at) {
  const workload& w = given.work;
  const ops::filter_shape size = w.filter();
  double sum = given.bias[static_cast<std::size_t>(at.c)];
  for_each_index({1, size.inputs, size.h, size.w}, [&](const ops::shape& tap) {
    const index_t channel = w.is_depthwise() ? at.c / (w.outputs / w.input.c) : tap.c;
    const std::size_t weight =
        w.op == operation::local
            ? (index_of({0, size.inputs, size.h, size.w},
                        {(at.h * size.positions.w) + at.w, tap.c, tap.h, tap.w}) *
               static_cast<std::size_t>(w.outputs)) +
                  static_cast<std::size_t>(at.c)
            : index_of({0, size.inputs, size.h, size.w}, {at.c, tap.c, tap.h, tap.w});
    for_tap(w, at, channel, {tap.h, tap.w}, [&](const ops::shape& in) {
      sum += double{given.input[index_of(w.input, in)]} * given.filter[weight];
    });
  });
  return w.is_quantized()
             ? std::clamp(sum * given.scales[static_cast<std::size_t>(at.c)], -128.0, 127.0)
             : sum;
}

double data_gradient(const operands& given, const ops::shape& at) {
  const workload& w = given.work;
  const index_t multiplier = w.outputs / w.input.c;
  const ops::shape output = w.output();
  double sum = 0;
  for_each_index({1, multiplier, w.window, w.window}, [&](const ops::shape& tap) {
    const ops::size2 corner{at.h + w.pad - (tap.h * w.dilation),
                            at.w + w.pad - (tap.w * w.dilation)};
    const ops::shape out{at.n, (at.c * multiplier) + tap.c, corner.h / w.stride,
                         corner.w / w.stride};
    if (corner.h < 0 || corner.w < 0 || corner.h % w.stride != 0 || corner.w % w.stride != 0 ||
        out.h >= output.h || out.w >= output.w) {
      return;
    }
    sum += double{given.output_gradient[index_of(output, out)]} *
           given.filter[index_of({0, 1, w.window, w.window}, {out.c, 0, tap.h, tap.w})];
  });
  return sum;
}

double filter_gradient(const operands& given, const ops::shape& at) {
  const workload& w = given.work;
  const ops::shape output = w.output();
  double sum = 0;
  for_each_index({output.n, 1, output.h, output.w}, [&](ops::shape out) {
    out.c = at.n;
    for_tap(w, out, at.n / (w.outputs / w.input.c), {at.h, at.w}, [&](const ops::shape& in) {
      sum +=
          double{given.input[index_of(w.input, in)]} * given.output_gradient[index_of(output, out)];
    });
  });
  return sum;
}

}  // namespace

operands::operands(const workload& timed) : work(timed) {
  const float unit = work.element_bytes() == 1 ? 1 : 1.0F / 128;
  input = random_values(count_of(work.input), work.dtype == "u8" ? 0 : -127, unit, 1);
  if (!work.is_convolution()) return;
  const ops::filter_shape size = work.filter();
  filter = random_values(static_cast<index_t>(ops::filter_elements(size)), -127, unit, 2);
  bias = random_values(work.outputs, -127, unit, 3);
  if (work.op == operation::depthwise_backward_data ||
      work.op == operation::depthwise_backward_filter) {
    output_gradient = random_values(count_of(work.output()), -127, unit, 4);
  }
  // Typical results are about 35 codes, so that few saturate.
  const auto typical_sum = static_cast<float>(5400 * std::sqrt(size.inputs * size.h * size.w));
  scales = random_values(work.outputs, 400, 35.0F / 527 / typical_sum, 5);
}

operands operands::made_unsigned() const {
  operands shifted = *this;
  for (float& value : shifted.input) value += 128;
  for (std::size_t i = 0; i < filter.size(); ++i)
    shifted.bias[i / (filter.size() / bias.size())] -= 128 * filter[i];
  return shifted;
}

ops::shape operands::result() const {
  if (work.op == operation::depthwise_backward_filter)
    return {work.outputs, 1, work.window, work.window};
  return work.op == operation::depthwise_backward_data ? work.input : work.output();
}

double operands::expected(const ops::shape& at) const {
  switch (work.op) {
    case operation::rotate:
      return input[index_of(work.input, {at.n, at.c, work.input.h - 1 - at.w, at.h})];
    case operation::relayout:
      return input[index_of(work.input, at)];
    case operation::depthwise_backward_data:
      return data_gradient(*this, at);
    case operation::depthwise_backward_filter:
      return filter_gradient(*this, at);
    default:
      return forward(*this, at);
  }
}

accuracy judge(const operands& given, const std::vector<float>& result) {
  constexpr int samples = 500;
  const workload& w = given.work;
  const ops::shape size = given.result();
  std::minstd_rand random(6);
  int misses = 0;
  double squared_error = 0;
  for (int i = 0; i < samples; ++i) {
    const auto along = [&](index_t extent, int axis) {
      return i < 16 ? ((i >> axis) & 1) * (extent - 1) : static_cast<index_t>(random()) % extent;
    };
    const ops::shape at{along(size.n, 0), along(size.c, 1), along(size.h, 2), along(size.w, 3)};
    const double expected = given.expected(at);
    const double error = std::abs(result[index_of(size, at)] - expected);
    const double relative = w.element_bytes() == 2 ? 0x1p-7 : 1e-3;
    const double allowed = !w.is_convolution() ? 0
                           : w.is_quantized()  ? 0.51
                                               : 1e-3 + (relative * std::abs(expected));
    misses += error <= allowed ? 0 : 1;
    squared_error += error * error;
  }
  if (misses == 0) return accuracy::right;
  // Unrelated results would be about 50 codes apart.
  return w.is_quantized() && squared_error < samples * 25 * 25 ? accuracy::inexact
                                                               : accuracy::wrong;
}

std::shared_ptr<std::byte> allocate(std::size_t bytes) {
  constexpr std::align_val_t page{4096};
  auto* const memory = static_cast<std::byte*>(::operator new(bytes, page));
  std::memset(memory, 0, bytes);
  return {memory, [](std::byte* owned) { ::operator delete(owned, page); }};
}

}  // namespace bench
