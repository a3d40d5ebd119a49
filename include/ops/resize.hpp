// Resampling two neighbouring axes of an array, as the height and the width of images.
#pragma once

#include <cstdint>

#include <ops/array_plan.hpp>

namespace opkiln {

/// Which input an output takes. `linear` weighs the two neighbours, and rounds integers to even.
enum class interpolation : std::uint8_t {
  linear = 0,
  floor = 1,
  ceil = 2,
  nearest_down = 3,  ///< Of two that are equally near, the earlier.
  nearest_up = 4,
};

/// Where output i of `out` lies among `in` inputs. Beyond the edge, the edge's value counts.
enum class coordinates : std::uint8_t {
  half_pixel = 0,     ///< (i + 1/2) * in / out - 1/2.
  align_corners = 1,  ///< i * (in - 1) / (out - 1).
  asymmetric = 2,     ///< i * in / out.
};

/// No array has gaps. The axes after the width are a pixel's channels, so any layout will do.
struct resize_problem {
  dims input{};
  size2 output{};
  index_t axis = -2;  ///< The height's. The next is the width's.
  opkiln::interpolation interpolation = interpolation::linear;
  opkiln::coordinates coordinates = coordinates::half_pixel;
};

namespace detail {

// Output i lies at (i * step + start) / unit. Whole numbers decide a tie exactly.
struct resized_axis {
  index_t inputs = 0;
  index_t outputs = 0;
  std::int64_t step = 0;
  std::int64_t start = 0;
  std::int64_t unit = 1;

  struct source {
    index_t first;
    float weight;  // Of the input after it.
  };

  OPKILN_BY_FLAGS [[nodiscard]] constexpr source source_of(index_t i) const {
    const std::int64_t place = (i * step) + start;
    if (place <= 0) return {0, 0};
    if (place / unit >= inputs - 1) return {inputs - 1, 0};
    return {static_cast<index_t>(place / unit),
            static_cast<float>(place % unit) / static_cast<float>(unit)};
  }
};

struct resize_spec : array_spec<1> {
  index_t images = 0;
  index_t channels = 0;
  resized_axis down{};
  resized_axis across{};
  bool is_linear = false;
};

inline namespace OPKILN_FLAGS {

constexpr resized_axis resized(std::int64_t in, std::int64_t out, const resize_problem& given) {
  resized_axis axis{static_cast<index_t>(in), static_cast<index_t>(out), 2 * in, 0, 2 * out};
  if (given.coordinates == coordinates::half_pixel) axis.start = in - out;
  if (given.coordinates == coordinates::align_corners) {
    axis.step = 2 * (in - 1);
    axis.unit = out > 1 ? 2 * (out - 1) : 2;
  }
  if (given.interpolation == interpolation::ceil) axis.start += axis.unit - 1;
  if (given.interpolation == interpolation::nearest_down) axis.start += (axis.unit / 2) - 1;
  if (given.interpolation == interpolation::nearest_up) axis.start += axis.unit / 2;
  return axis;
}

[[gnu::cold, gnu::noinline]] constexpr bool resolve_resize(resize_problem given, resize_spec& spec,
                                                           status& error) {
  constexpr index_t longest = 1 << 24;
  const dims& input = given.input;
  if (!check_form("input", input, spec.arrays[1], error) ||
      !settle_axis(given.axis, input.size(), error))
    return false;
  const auto axis = static_cast<int>(given.axis);
  if (axis + 1 == input.size())
    return refuse(error, errc::invalid_problem, "axis: it is the last, but the width must follow");
  if (given.interpolation > interpolation::nearest_up ||
      given.coordinates > coordinates::asymmetric)
    return refuse(error, errc::invalid_problem, "interpolation or coordinates: it is unknown");
  for (const index_t side : {input[axis], input[axis + 1], given.output.h, given.output.w}) {
    if (side >= 1 && side <= longest) continue;
    return refuse(error, errc::invalid_problem, "each height and width must be in [1, {}]",
                  longest);
  }
  spec.output = input;
  spec.output[axis] = given.output.h;
  spec.output[axis + 1] = given.output.w;
  spec.images = input.elements(0, axis);
  spec.channels = input.elements(axis + 2);
  spec.down = resized(input[axis], given.output.h, given);
  spec.across = resized(input[axis + 1], given.output.w, given);
  spec.is_linear = given.interpolation == interpolation::linear;
  return check_form("output", spec.output, spec.arrays[0], error);
}

}  // namespace OPKILN_FLAGS

template <class Dtype>
struct resize_op {
  static constexpr const char* name = "resize";
  static_assert(is_float_dtype<Dtype> || (Dtype::info.bits == 8 && Dtype::info.highest > 1),
                "opkiln: resize takes f32, f16, bf16 and 8-bit integers");
  using signature = Dtype(Dtype);
  using problem = resize_problem;
  using spec = resize_spec;

  OPKILN_BY_FLAGS static constexpr bool resolve(const problem& given, spec& resolved,
                                                status& error) {
    return resolve_resize(given, resolved, error);
  }
};

}  // namespace detail

template <class Dtype, class Backend>
struct resize : detail::array_kernel<detail::resize_op<Dtype>, Backend> {};

}  // namespace opkiln
