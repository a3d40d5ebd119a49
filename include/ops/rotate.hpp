// Rotation of images by a quarter or a half turn.
#pragma once

#include <boost/mp11/algorithm.hpp>
#include <cstdint>
#include <optional>
#include <type_traits>
#include <utility>

#include <ops/detail/core/kernel.hpp>
#include <ops/detail/core/scratch.hpp>
#include <ops/options.hpp>
#include <ops/unary_plan.hpp>

namespace opkiln {

/// As seen on a screen, where row 0 is at the top.
enum class rotation : std::uint8_t { clockwise = 0, counterclockwise = 1, half = 2 };

/// What `rotate` plans.
struct rotate_problem {
  shape input{};
  std::optional<opkiln::rotation> rotation{};  ///< Clockwise if left out.
};

/// The option that fixes the rotation: `ops::rotated<ops::rotation::half>`.
template <rotation Fixed>
struct rotated {
  using field = rotation;

  template <class Problem>
    requires requires(Problem problem) { problem.rotation; }
  static constexpr void apply(Problem& problem) {
    problem.rotation = Fixed;
  }
};

namespace detail {

struct rotate_spec : weightless_spec {
  opkiln::rotation rotation = opkiln::rotation::clockwise;
};

template <class Dtype>
using unchanged = types<Dtype, none, Dtype>;

struct rotate_op {
  static constexpr const char* name = "rotate";
  using problem = rotate_problem;
  using spec = rotate_spec;
  using signatures =
      mp::mp_transform<unchanged, mp_list<u8, f32, f16, bf16, i8, i16, i32, qs8, qa8, qs32>>;
  using layouts = mp::mp_transform<same_layout, all_layouts>;
  template <class Arguments>
  using plan = unary_plan<spec, Arguments>;

  template <bool HasSignature, bool HasLayout>
  static constexpr void explain() {
    static_assert(HasSignature, "opkiln: rotate takes one dtype of 8, 16 or 32 bits");
    static_assert(HasLayout, "opkiln: rotate takes one layout; convert it with ops::relayout");
  }

  OPKILN_BY_FLAGS static constexpr bool resolve(problem given, const problem& fixed,
                                                const kernel_key& key, spec& resolved,
                                                status& error) {
    if (!settle_input(given.input, fixed.input, error)) return false;
    if (!settle(given.rotation, fixed.rotation)) return refuse_option(error, "rotation");
    resolved.rotation = given.rotation.value_or(rotation::clockwise);
    if (resolved.rotation > rotation::half)
      return refuse(error, errc::invalid_problem, "rotation: it is unknown");
    resolved.key = key;
    resolved.input = resolved.output = given.input;
    if (resolved.rotation != rotation::half) std::swap(resolved.output.h, resolved.output.w);
    return check_shape("input", given.input, error);
  }
};

}  // namespace detail

/// Its `plan` gives a `unary_plan`. The padding lanes of a blocked layout move with their pixel.
template <class Dtype, class Layout, class Backend, class... Options>
struct rotate : detail::kernel<detail::rotate_op, Dtype, Layout, Backend, Options...> {};

template <>
struct detail::operator_of<rotate> {
  using type = rotate_op;
};

/// Plans and runs in one call. The problem needs no shape.
template <class Backend = cpu, class Src, class Dst, class Layout, class DstLayout, memory Space>
OPKILN_BY_FLAGS status run_rotate(const view<Src, Layout, Space>& src,
                                  const view<Dst, DstLayout, Space>& dst,
                                  rotate_problem problem = {},
                                  detail::threads_or_stream<Backend> on = {}) {
  if (problem.input == shape{}) problem.input = src.shape();
  const auto plan = rotate<std::remove_const_t<Src>, Layout, Backend>::plan(problem);
  return plan ? plan->run(src, dst, detail::context_of(on)) : plan.error();
}

}  // namespace opkiln
