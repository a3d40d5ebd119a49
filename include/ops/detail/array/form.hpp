// Validating the arrays of an operator on any rank, and what is left of them for a run to check.
#pragma once

#include <cstddef>
#include <span>

#include <ops/detail/core/integer.hpp>
#include <ops/dims.hpp>
#include <ops/status.hpp>

namespace opkiln::detail {

inline constexpr int most_axes = dims::most_axes;
inline constexpr std::size_t most_inputs = 16;

// The bytes that an array spans, around the address of its element 0.
struct array_reach {
  index_t before = 0;
  index_t bytes = 0;
  int element_bytes = 1;
  bool may_be_output = false;  // An input, if it has the very same address.
};

// The start of each such operator's spec. Array 0 is the output, and the inputs follow.
template <std::size_t Inputs>
struct array_spec {
  array_reach arrays[Inputs + 1]{};
  dims output{};
};

inline namespace OPKILN_FLAGS {

constexpr bool is_left_out(const array_form& form) {
  return form.shape.size() == 0 && form.strides.size() == 0;
}

// `reach` has its element's size already.
[[gnu::cold, gnu::noinline]] constexpr bool check_form(const char* name, const array_form& form,
                                                       array_reach& reach, status& error) {
  const int rank = form.shape.size();
  if (rank > most_axes) {
    return refuse(error, errc::invalid_problem, "{}: it has {} axes; the limit is {}", name, rank,
                  most_axes);
  }
  if (form.strides.size() != 0 && form.strides.size() != rank) {
    return refuse(error, errc::invalid_problem, "{}: it has {} axes, but {} strides", name, rank,
                  form.strides.size());
  }
  checked all = reach.element_bytes;
  for (int i = 0; i < rank; ++i) {
    if (form.shape[i] < 0) {
      return refuse(error, errc::invalid_problem, "{}: axis {} has an extent of {}", name, i,
                    form.shape[i]);
    }
    all = all * greater(form.shape[i], 1);
  }
  checked before = 0;
  checked after = 1;
  for (int i = 0; i < rank && !all.overflowed(); ++i) {
    const index_t stride = greater(form.stride(i), -checked::limit - 1);
    checked& side = stride < 0 ? before : after;
    if (form.shape[i] > 1)
      side = side + checked(stride < 0 ? -stride : stride) * (form.shape[i] - 1);
  }
  const checked bytes = (before + after) * reach.element_bytes;
  if (all.overflowed() || bytes.overflowed())
    return refuse(error, errc::overflow, "{}: its extents or strides overflow its size", name);
  reach.before = before.value() * reach.element_bytes;
  reach.bytes = form.shape.elements() == 0 ? 0 : bytes.value();
  return true;
}

// Each stride must step over all that the shorter ones reach, or two elements might be one.
constexpr bool has_distinct_elements(const array_form& form) {
  const auto size_of = [&](int axis) { return greater(form.stride(axis), -form.stride(axis)); };
  for (int i = 0; i < form.shape.size(); ++i) {
    if (form.shape[i] < 2) continue;
    index_t within = 0;
    for (int j = 0; j < form.shape.size(); ++j) {
      if (j != i && form.shape[j] > 1 && size_of(j) <= size_of(i))
        within += size_of(j) * (form.shape[j] - 1);
    }
    if (within >= size_of(i)) return false;
  }
  return true;
}

// An output that is left out has the `needed` shape and no gaps.
[[gnu::cold, gnu::noinline]] constexpr bool settle_output(array_form& output, const dims& needed,
                                                          array_reach& reach, status& error) {
  if (is_left_out(output)) output = needed;
  if (!check_form("output", output, reach, error)) return false;
  if (output.shape.size() != needed.size()) {
    return refuse(error, errc::invalid_problem, "output: it has {} axes, but the result has {}",
                  output.shape.size(), needed.size());
  }
  for (int i = 0; i < needed.size(); ++i) {
    if (output.shape[i] == needed[i]) continue;
    return refuse(error, errc::invalid_problem, "output: axis {} is {}, but the result's is {}", i,
                  output.shape[i], needed[i]);
  }
  return reach.bytes == 0 || output.strides.size() == 0 || has_distinct_elements(output) ||
         refuse(error, errc::overlap, "output: its strides let two elements share memory");
}

// Widens `whole` so that the first `rank` axes of `part` broadcast to it, as in NumPy.
[[gnu::cold, gnu::noinline]] constexpr bool broadcast(const char* name, const dims& part, int rank,
                                                      dims& whole, status& error) {
  dims both;
  for (auto back = static_cast<int>(greater(rank, whole.size())); back > 0; --back) {
    const index_t own = back <= rank ? part[rank - back] : 1;
    const index_t other = back <= whole.size() ? whole[whole.size() - back] : 1;
    if (own != 1 && other != 1 && own != other) {
      return refuse(error, errc::invalid_problem,
                    "{}: axis {} is {}, which does not broadcast with {}", name, rank - back, own,
                    other);
    }
    both.push_back(own == 1 ? other : own);
  }
  whole = both;
  return true;
}

// The stride along an axis of a whole of `rank` axes that the form is broadcast to.
constexpr index_t stride_within(const array_form& form, int rank, int axis) {
  const int own = axis - (rank - form.shape.size());
  return own < 0 || form.shape[own] == 1 ? 0 : form.stride(own);
}

// A negative axis counts from the end.
constexpr bool settle_axis(index_t& axis, int rank, status& error) {
  if (axis < -rank || axis >= rank) {
    return refuse(error, errc::invalid_problem, "axis: it is {}, but the input has {} axes", axis,
                  rank);
  }
  axis += axis < 0 ? rank : 0;
  return true;
}

}  // namespace OPKILN_FLAGS
}  // namespace opkiln::detail
