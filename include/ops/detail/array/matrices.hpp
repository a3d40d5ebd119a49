// Arrays whose last two axes are matrices, and whose others broadcast as a batch.
#pragma once

#include <cstddef>

#include <ops/detail/array/walk.hpp>

namespace opkiln::detail {

// In bytes.
struct matrix_steps {
  index_t row = 0;
  index_t column = 0;

  OPKILN_BY_FLAGS [[nodiscard]] constexpr index_t offset(index_t y, index_t x) const {
    return (y * row) + (x * column);
  }
  OPKILN_BY_FLAGS [[nodiscard]] constexpr matrix_steps transposed() const { return {column, row}; }
};

template <std::size_t Inputs>
struct matrices_spec : array_spec<Inputs> {
  array_walk<Inputs + 1> batch{};
  matrix_steps steps[Inputs + 1]{};
};

inline namespace OPKILN_FLAGS {

constexpr index_t rows_of(const array_form& form) { return form.shape[form.shape.size() - 2]; }
constexpr index_t columns_of(const array_form& form) { return form.shape[form.shape.size() - 1]; }

template <std::size_t Inputs>
constexpr bool check_matrices(const char* const* names, const array_form* forms,
                              matrices_spec<Inputs>& spec, status& error) {
  for (std::size_t i = 1; i <= Inputs; ++i) {
    const dims& own = forms[i].shape;
    if (!check_form(names[i], forms[i], spec.arrays[i], error)) return false;
    if (own.size() < 2)
      return refuse(error, errc::invalid_problem, "{}: it needs at least 2 axes", names[i]);
    if (!broadcast(names[i], own, own.size() - 2, spec.output, error)) return false;
  }
  return true;
}

constexpr bool check_extent(const char* what, index_t has, index_t needs, status& error) {
  if (has == needs && has > 0) return true;
  return refuse(error, errc::invalid_problem, "{} are {} and {}, but must be equal and not 0", what,
                has, needs);
}

// `forms` starts with the output's, whose matrices have this size.
template <std::size_t Inputs>
constexpr bool settle_matrices(array_form* forms, size2 size, matrices_spec<Inputs>& spec,
                               status& error) {
  spec.output.push_back(size.h);
  spec.output.push_back(size.w);
  if (!settle_output(forms[0], spec.output, spec.arrays[0], error)) return false;
  const int rank = spec.output.size();
  const auto step_of = [&](std::size_t i, int axis) {
    return stride_within(forms[i], rank, axis) * spec.arrays[i].element_bytes;
  };
  for (int axis = rank - 2; axis-- > 0;)
    spec.batch.add_axis(spec.output[axis], [&](std::size_t i) { return step_of(i, axis); });
  spec.batch.simplify();
  for (std::size_t i = 0; i <= Inputs; ++i)
    spec.steps[i] = {step_of(i, rank - 2), step_of(i, rank - 1)};
  return true;
}

}  // namespace OPKILN_FLAGS
}  // namespace opkiln::detail
