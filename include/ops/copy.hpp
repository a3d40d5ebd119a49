// Copying an array between any two sets of strides: a transpose, a slice, a part of a
// concatenation, or a repetition.
#pragma once

#include <ops/map.hpp>

namespace opkiln {

struct copy_problem {
  array_form input{};
  array_form
      output{};  ///< If left out, the input's shape without gaps. The input broadcasts to it.
};

namespace detail {

template <class Dtype>
struct copy_op {
  static constexpr const char* name = "copy";
  static_assert(Dtype::info.bits >= 8, "opkiln: copy takes dtypes of whole bytes");
  using signature = Dtype(Dtype);
  using problem = copy_problem;
  using spec = map_spec<1>;

  OPKILN_BY_FLAGS static constexpr bool resolve(const problem& given, spec& resolved,
                                                status& error) {
    const bool is_valid = check_form("input", given.input, resolved.arrays[1], error) &&
                          resolve_map<1>({{given.input}, given.output}, resolved, error);
    resolved.arrays[1].may_be_output = false;
    return is_valid;
  }
};

}  // namespace detail

template <class Dtype, class Backend>
struct copy : detail::array_kernel<detail::copy_op<Dtype>, Backend> {};

}  // namespace opkiln
