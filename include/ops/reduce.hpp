// Combining the elements of an array along some of its axes.
#pragma once

#include <cstdint>
#include <limits>
#include <type_traits>

#include <ops/array_plan.hpp>
#include <ops/detail/array/walk.hpp>
#include <ops/functions.hpp>

namespace opkiln {

/// Integer sums and products wrap, and an integer mean rounds towards zero. A NaN is the extreme of
/// its elements. The four that give an index take one axis, and differ where values are equal.
enum class reduction : std::uint8_t {
  sum,
  mean,
  product,
  max,
  min,
  first_max,
  last_max,
  first_min,
  last_min,
};

struct reduce_problem {
  array_form input{};
  dims axes{};          ///< None of them is empty. A negative one counts from the end.
  array_form output{};  ///< Has 1 in the place of each of `axes`. If left out, it has no gaps.
};

namespace detail {

struct reduce_spec : array_spec<1> {
  array_walk<2> kept{};
  array_walk<1> reduced{};
};

inline namespace OPKILN_FLAGS {

constexpr bool gives_index(reduction kind) { return kind >= reduction::first_max; }
constexpr bool seeks_largest(reduction kind) {
  return kind == reduction::max || kind == reduction::first_max || kind == reduction::last_max;
}
constexpr bool prefers_last(reduction kind) {
  return kind == reduction::last_max || kind == reduction::last_min;
}

[[gnu::cold, gnu::noinline]] constexpr bool resolve_reduce(reduce_problem given, bool is_indexed,
                                                           reduce_spec& spec, status& error) {
  const array_form& input = given.input;
  if (!check_form("input", input, spec.arrays[1], error)) return false;
  if (given.axes.size() > input.shape.size() || (is_indexed && given.axes.size() != 1)) {
    return refuse(error, errc::invalid_problem, "axes: there are {}, but it takes {} {}",
                  given.axes.size(), is_indexed ? "just" : "at most",
                  is_indexed ? 1 : input.shape.size());
  }
  spec.output = input.shape;
  unsigned chosen = 0;
  for (index_t axis : given.axes) {
    if (!settle_axis(axis, input.shape.size(), error)) return false;
    index_t& extent = spec.output[static_cast<int>(axis)];
    if (((chosen >> axis) & 1U) != 0 || extent == 0)
      return refuse(error, errc::invalid_problem, "axes: {} is empty, or is given twice", axis);
    if (is_indexed && extent >= std::numeric_limits<std::int32_t>::max() - 64)
      return refuse(error, errc::overflow, "axes: an index takes fewer than 2^31 - 65 elements");
    chosen |= 1U << axis;
    extent = 1;
  }
  if (!settle_output(given.output, spec.output, spec.arrays[0], error)) return false;
  for (int axis = input.shape.size(); axis-- > 0;) {
    const auto step_of = [&](std::size_t i) {
      return (i == 0 ? given.output : input).stride(axis) * spec.arrays[i].element_bytes;
    };
    if (((chosen >> axis) & 1U) == 0) {
      spec.kept.add_axis(input.shape[axis], step_of);
    } else {
      spec.reduced.add_axis(input.shape[axis], [&](std::size_t /*only*/) { return step_of(1); });
    }
  }
  spec.kept.simplify(1);
  spec.reduced.simplify();
  return true;
}

}  // namespace OPKILN_FLAGS

template <reduction Kind, class Function, class Signature>
struct reduce_op {
  static constexpr const char* name = "reduce";
  static_assert(signature_parts<Signature>::count == 1, "opkiln: reduce has one input");
  using signature = Signature;
  using problem = reduce_problem;
  using spec = reduce_spec;

  OPKILN_BY_FLAGS static constexpr bool resolve(const problem& given, spec& resolved,
                                                status& error) {
    return resolve_reduce(given, gives_index(Kind), resolved, error);
  }
};

template <reduction Kind, class Types>
struct reduce_signature {
  using type = std::conditional_t<gives_index(Kind), i64, Types>(Types);
};
template <reduction Kind, class Output, class Input>
struct reduce_signature<Kind, Output(Input)> {
  using type = Output(Input);
};

}  // namespace detail

/// `Function` is applied to each element first; `arg<0>` leaves it as it is. `Types` is the input's
/// dtype, or a signature such as `i32(i8)`. By default an index is `i64`.
template <reduction Kind, class Function, class Types, class Backend>
struct reduce
    : detail::array_kernel<
          detail::reduce_op<Kind, Function, typename detail::reduce_signature<Kind, Types>::type>,
          Backend> {};

}  // namespace opkiln
