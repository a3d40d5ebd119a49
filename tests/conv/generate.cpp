#include "conv/generate.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <functional>
#include <limits>
#include <random>
#include <string>
#include <utility>

#include "support/check.hpp"

namespace testing {
namespace {

// Mostly within one of a multiple of a vector's length, where tiles end.
index_t pick_length(index_t most) {
  if (one_in(3)) return pick(1, most);
  const index_t unit = pick_from(std::array{1, 4, 8, 16, 16, 32, 64});
  const index_t multiple = unit * pick(1, std::max<index_t>(std::min<index_t>(most / unit, 12), 1));
  return std::clamp<index_t>(multiple + pick_from(std::array{0, 0, 1, -1}), 1, most);
}

// Mostly equal along both axes, as fast paths want.
ops::size2 pick_pair(const std::function<index_t()>& one) {
  const index_t first = one();
  return {first, one_in(5) ? one() : first};
}

void pick_window(conv_problem& p) {
  const bool pointwise = p.kind == family::conv1x1;
  if (!pointwise) {
    p.window = pick_pair([] {
      if (one_in(12)) return pick(8, 33);
      return pick_from(std::array<index_t, 12>{1, 2, 3, 3, 3, 3, 3, 4, 5, 5, 6, 7});
    });
    p.flip = one_in(4);
  }
  if (one_in(pointwise ? 4 : 2)) p.stride = pick_pair([] { return one_in(4) ? pick(1, 5) : 2; });
  if ((p.kind == family::depthwise || p.kind == family::conv2d) && one_in(5))
    p.dilation = pick_pair([] { return pick(1, 5); });

  const ops::size2 reach{(p.window.h - 1) * p.dilation.h, (p.window.w - 1) * p.dilation.w};
  if (!one_in(4)) p.padding = {reach.h / 2, reach.w / 2, (reach.h + 1) / 2, (reach.w + 1) / 2};
  if (one_in(5)) {
    p.padding = {pick(0, reach.h + 2), pick(0, reach.w + 2), pick(0, reach.h + 2),
                 pick(0, reach.w + 2)};
  }
}

// The extents that a problem is made from. The image is counted in outputs.
struct extents {
  index_t batch = 1;
  index_t groups = 1;
  index_t inputs = 1;  // These two are of one group.
  index_t outputs = 1;
  index_t rows = 1;
  index_t columns = 1;
};

void apply(const extents& size, const ops::size2& spare, conv_problem& p) {
  const auto length = [](index_t outputs, index_t stride, index_t reach, index_t padding) {
    return std::max<index_t>(((outputs - 1) * stride) + reach + 1 - padding, 1);
  };
  p.input = {size.batch, size.groups * size.inputs,
             length(size.rows, p.stride.h, (p.window.h - 1) * p.dilation.h,
                    p.padding.top + p.padding.bottom) +
                 spare.h,
             length(size.columns, p.stride.w, (p.window.w - 1) * p.dilation.w,
                    p.padding.left + p.padding.right) +
                 spare.w};
  if (p.kind == family::depthwise) {
    p.multiplier = size.outputs;
  } else {
    p.groups = size.groups;
    p.outputs = size.groups * size.outputs;
  }
}

// Making and comparing an element takes about as long as this many multiplications.
index_t cost_of(const conv_problem& p) {
  constexpr index_t per_element = 12;
  const ops::shape out = p.output();
  const index_t elements = (p.input.n * p.input.c * p.input.h * p.input.w) +
                           (out.n * out.c * out.h * out.w) +
                           static_cast<index_t>(ops::filter_elements(p.filter()));
  return p.multiplications() + (per_element * elements);
}

float pick_scale(float about, bool power_of_two) {
  if (power_of_two) return std::exp2(std::round(std::log2(about)));
  return about * static_cast<float>(pick(700, 1400)) / 1000;
}

std::int32_t pick_zero_point(ops::dtype type) {
  const std::int32_t middle = type.lowest() + 128;
  if (one_in(3)) return static_cast<std::int32_t>(pick(type.lowest(), type.highest()));
  return one_in(4) ? pick_from(std::array{type.lowest(), type.highest()}) : middle;
}

// The size of a typical integer sum.
float spread_of_sums(const conv_problem& p) {
  constexpr float deviation = 80;  // Of random 8-bit codes.
  const auto mean = [](ops::dtype type, const ops::quantizer& codes) {
    return static_cast<float>(type.lowest() + 128 - codes.zero_point);
  };
  const float a = mean(p.types.src, p.quantization.src);
  const float b = mean(p.types.weights, p.quantization.filter);
  const auto length = static_cast<float>(p.sum_length());
  return (std::sqrt(length) * std::hypot(deviation, a) * std::hypot(deviation, b)) +
         (length * std::abs(a * b));
}

void pick_quantization(conv_problem& p) {
  ops::quantization& codes = p.quantization;
  const bool many_ties = one_in(3);
  codes.rounding = pick_from(std::array{ops::rounding::nearest_even, ops::rounding::nearest_even,
                                        ops::rounding::megdnn, ops::rounding::tflite});
  codes.src = {pick_scale(0.02F, many_ties), pick_zero_point(p.types.src)};
  if (p.types.weights == ops::qa8{}) codes.filter.zero_point = pick_zero_point(ops::qa8{});
  // Typical results are about 3, where the activations bend. A few cases saturate all over.
  const float typical = one_in(12) && p.types.dst.bits() == 8 ? 1e7F : 3;
  codes.filter.scale = pick_scale(typical / spread_of_sums(p) / codes.src.scale, many_ties);
  if (p.types.dst.bits() == 8) {
    codes.dst = {pick_scale(0.06F, many_ties), pick_zero_point(p.types.dst)};
    if (codes.rounding == ops::rounding::tflite) return;
    codes.residual = {pick_scale(0.03F, many_ties), pick_zero_point(p.types.dst)};
  } else {
    codes.residual.scale = pick_scale(codes.src.scale * codes.filter.scale, many_ties);
  }
}

ops::activation pick_activation(ops::dtype dst) {
  if (!dst.is_float() && !dst.is_quantized()) {
    return one_in(2) ? ops::relu::value : ops::identity::value;
  }
  const float low = static_cast<float>(pick(-30, 10)) / 10;
  const std::array all{ops::identity::value,
                       ops::identity::value,
                       ops::relu::value,
                       ops::relu6::value,
                       ops::clamp(low, low + (static_cast<float>(pick(0, 50)) / 10)),
                       ops::hard_swish::value,
                       ops::sigmoid::value,
                       ops::silu::value,
                       ops::hard_sigmoid::value};
  return all.at(static_cast<std::size_t>(pick(0, dst.is_float() ? 8 : 5)));
}

// Draws the elements of one case.
class value_source {
 public:
  value_source(bool exact, std::int32_t wide_range)
      : random_(pick_seed()), exact_(exact), wide_range_(wide_range) {}

  double next(ops::dtype type) {
    const std::uint32_t bits = random_();
    if (type.is_float()) {
      return exact_ ? (static_cast<int>(bits % 33) - 16) / 16.0 : (bits * 0x1p-31) - 1;
    }
    const std::int64_t high = type.bits() == 32 ? wide_range_ : type.highest();
    const std::int64_t low = type.bits() == 32 ? -high - 1 : type.lowest();
    const std::uint32_t extreme = bits % 16;
    if (extreme < 2) return static_cast<double>(extreme == 0 ? low : high);
    return static_cast<double>(low + ((std::int64_t{bits >> 4} * (high - low + 1)) >> 28));
  }

  void fill(const test_tensor& tensor) {
    tensor.fill([&](const ops::shape&) { return next(tensor.view().dtype); });
  }

 private:
  std::mt19937 random_;
  bool exact_;
  std::int32_t wide_range_;  // Of 32-bit integers.
};

void pick_addends(conv_operands& operands, value_source& values) {
  if (!one_in(3)) values.fill(operands.add_bias(pick_placement()));
  if (one_in(6)) values.fill(operands.add_full_bias(pick_placement()));
  const conv_problem& p = operands.problem;
  const bool takes_residual = !p.types.dst.is_quantized() || p.quantization.residual.scale != 0;
  if (takes_residual && one_in(4)) values.fill(operands.add_residual(pick_placement()));
}

void pick_channel_scales(conv_operands& operands) {
  const float common = std::exchange(operands.problem.quantization.filter.scale, 0.0F);
  std::minstd_rand random(pick_seed());
  for (index_t c = 0; c < operands.output.shape().c; ++c) {
    operands.filter_scales.push_back(common * static_cast<float>(4 + (random() % 13)) / 8);
  }
}

void spoil_one_element(const test_tensor& tensor) {
  const ops::shape& size = tensor.shape();
  const ops::shape at{pick(0, size.n - 1), pick(0, size.c - 1), pick(0, size.h - 1),
                      pick(0, size.w - 1)};
  note("NaN in the input at " + to_string(at));
  tensor.set(at, std::numeric_limits<double>::quiet_NaN());
}

}  // namespace

void for_each_kernel(family kind, role pass,
                     const std::function<void(const conv_problem&)>& visit) {
  const std::string only_types = setting("OPKILN_TYPES", "");
  const std::string only_layout = setting("OPKILN_LAYOUT", "");
  bool any = false;
  for (const ops::signature& types : conv_signatures(kind, pass)) {
    for (const ops::layout layout : conv_layouts()) {
      if (!name_of(types).starts_with(only_types)) continue;
      if (!only_layout.empty() && only_layout != layout.name()) continue;
      any = true;
      visit({kind, pass, types, layout});
    }
  }
  require(any, "OPKILN_TYPES and OPKILN_LAYOUT leave no kernel of this operator");
}

void check_each_kernel(family kind, role pass, int cases,
                       const std::function<void(const conv_problem&)>& property) {
  for_each_kernel(kind, pass, [&](const conv_problem& kernel) {
    check_property(cases, [&] { property(kernel); }, kernel.describe());
  });
}

conv_problem pick_geometry(conv_problem kernel, index_t budget) {
  pick_window(kernel);
  const bool depthwise = kernel.kind == family::depthwise;
  const index_t most = one_in(4) ? 6 : 70;
  extents size{one_in(3) ? pick(2, 4) : 1,
               1,
               1,
               1,
               pick(1, std::min<index_t>(most, 18)),
               pick_length(std::min<index_t>(most, 40))};
  if (depthwise) {
    size.groups = pick_length(most);
    if (one_in(5)) size.outputs = one_in(4) ? pick_length(17) : pick(2, 4);
  } else {
    if (one_in(4)) size.groups = pick(2, 5);
    size.inputs = pick_length(most);
    size.outputs = pick_length(most);
  }

  // One extent may be long. The others then give way first, the largest of them first.
  const std::array all{&size.batch,   &size.groups, &size.inputs,
                       &size.outputs, &size.rows,   &size.columns};
  const std::array<index_t, 6> longest{
      70, depthwise ? 700 : 40, depthwise ? 1 : 2200, depthwise ? 40 : 700, 300, 1200};
  const auto chosen = static_cast<std::size_t>(pick(0, 11));
  const index_t* const kept = chosen < 6 ? nullptr : all.at(chosen - 6);
  if (kept != nullptr) *all.at(chosen - 6) = pick_length(longest.at(chosen - 6));

  const ops::size2 spare{pick(0, kernel.stride.h - 1), pick(0, kernel.stride.w - 1)};
  for (apply(size, spare, kernel); cost_of(kernel) > budget; apply(size, spare, kernel)) {
    const auto priority = [&](const index_t* extent) {
      return extent == kept ? std::min<index_t>(*extent, 2) : *extent;
    };
    index_t* const largest = std::ranges::max(all, {}, priority);
    if (*largest == 1) break;
    *largest = *largest * 2 / 3;
  }
  return kernel;
}

conv_problem pick_epilogue(conv_problem problem) {
  if (problem.pass == role::forward) problem.activation = pick_activation(problem.types.dst);
  if (problem.types.src.is_quantized()) pick_quantization(problem);
  if (problem.quantization.rounding == ops::rounding::tflite &&
      problem.activation == ops::hard_swish::value)
    problem.activation = ops::relu6{};
  return problem;
}

random_operands pick_operands(conv_problem problem, bool may_hold_nan) {
  const auto format = static_cast<ops::filter_format>(one_in(2) ? pick(0, 7) : 0);
  conv_operands operands(problem, format, pick_placement);
  const bool forward = problem.pass == role::forward;
  const bool quantized = problem.types.src.is_quantized();
  // The bound on a long sum's rounding would be wide enough to hide a missing term.
  const bool exact = problem.sum_length() > 128 || !one_in(2);
  const std::int32_t wide_range = quantized && !one_in(10)
                                      ? static_cast<std::int32_t>(spread_of_sums(problem))
                                      : std::numeric_limits<std::int32_t>::max();
  value_source values(exact, wide_range);
  if (problem.pass != role::backward_data) values.fill(operands.input);
  if (!forward) values.fill(operands.output);
  if (problem.pass != role::backward_filter) {
    operands.fill_filter([&](const tap&) { return values.next(problem.types.weights); });
  }
  if (forward) pick_addends(operands, values);
  if (forward && quantized && one_in(2)) pick_channel_scales(operands);

  note(operands.problem.describe());
  note("input " + operands.input.describe());
  note("output " + operands.output.describe());
  note("filter format " + std::to_string(static_cast<int>(operands.format)) +
       (operands.filter_scales.empty() ? "" : ", a scale per channel") +
       (operands.bias ? ", a bias" : ""));
  if (operands.full_bias) note("full bias " + operands.full_bias->describe());
  if (operands.residual) note("residual " + operands.residual->describe());
  if (may_hold_nan && forward && problem.types.src.is_float() && one_in(8))
    spoil_one_element(operands.input);
  return {std::move(operands), exact && problem.types.src.is_float()};
}

run_options pick_run_options() {
  run_options options;
  options.packed = !one_in(3);
  options.side = static_cast<guard>(pick(0, 2));
  if (options.side == guard::neither) options.shift = pick(1, 63);
  note(options.packed ? "packed weights" : "a plain filter");
  return options;
}

}  // namespace testing
