// One function of the elements of several arrays, which broadcast as in NumPy.
#pragma once

#include <cstddef>

#include <ops/array_plan.hpp>
#include <ops/detail/array/walk.hpp>
#include <ops/functions.hpp>

namespace opkiln {

/// The output may be the very same array as an input.
template <std::size_t Inputs>
struct map_problem {
  array_form inputs[Inputs]{};
  array_form output{};  ///< If left out, the inputs' common shape, without gaps. It may be larger.
};

namespace detail {

template <std::size_t Inputs>
struct map_spec : array_spec<Inputs> {
  array_walk<Inputs + 1> walk{};
};

template <std::size_t Inputs>
OPKILN_BY_FLAGS [[gnu::cold, gnu::noinline]] constexpr bool resolve_map(map_problem<Inputs> given,
                                                                        map_spec<Inputs>& spec,
                                                                        status& error) {
  if (!check_form("output", given.output, spec.arrays[0], error)) return false;
  spec.output = given.output.shape;
  for (std::size_t i = 0; i < Inputs; ++i) {
    const dims& own = given.inputs[i].shape;
    if (!check_form("inputs", given.inputs[i], spec.arrays[i + 1], error) ||
        !broadcast("inputs", own, own.size(), spec.output, error))
      return false;
  }
  if (!settle_output(given.output, spec.output, spec.arrays[0], error)) return false;
  const int rank = spec.output.size();
  for (int axis = rank; axis-- > 0;) {
    spec.walk.add_axis(spec.output[axis], [&](std::size_t i) {
      return stride_within(i == 0 ? given.output : given.inputs[i - 1], rank, axis) *
             spec.arrays[i].element_bytes;
    });
  }
  spec.walk.simplify();
  const walk_ref walk = spec.walk.ref();
  for (int i = 1; i < walk.arrays; ++i) {
    bool& is_alike = spec.arrays[i].may_be_output;
    is_alike = spec.arrays[i].element_bytes == spec.arrays[0].element_bytes;
    for (int axis = 0; axis < walk.rank; ++axis)
      is_alike = is_alike && walk.step(axis, i) == walk.step(axis, 0);
  }
  return true;
}

template <class Function, class Signature>
struct map_op {
  static constexpr const char* name = "map";
  static constexpr std::size_t inputs = signature_parts<Signature>::count;
  static_assert(inputs >= 1 && inputs <= most_inputs, "opkiln: a map has from 1 to 16 inputs");
  using signature = Signature;
  using problem = map_problem<inputs>;
  using spec = map_spec<inputs>;

  OPKILN_BY_FLAGS static constexpr bool resolve(const problem& given, spec& resolved,
                                                status& error) {
    return resolve_map(given, resolved, error);
  }
};

template <class Function, class Types>
struct map_signature {
  using type = array_signature<Types, count_operands<Function>()>;
};
template <class Function, class Output, class... Inputs>
struct map_signature<Function, Output(Inputs...)> {
  using type = Output(Inputs...);
};

}  // namespace detail

/// `Types` is one dtype for all arrays, or a signature such as `f32(boolean, f32, f32)`. The
/// function's result is cast to the output's dtype.
template <class Function, class Types, class Backend>
struct map : detail::array_kernel<
                 detail::map_op<Function, typename detail::map_signature<Function, Types>::type>,
                 Backend> {};

}  // namespace opkiln
