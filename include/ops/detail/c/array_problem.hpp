// From the C interface's one problem on arrays to an operator's own.
#pragma once

#include <ops/c/array_types.h>

#include <cstddef>
#include <initializer_list>
#include <iterator>
#include <span>
#include <type_traits>
#include <utility>

#include <ops/detail/c/problem.hpp>
#include <ops/dims.hpp>

namespace opkiln::detail::inline OPKILN_FLAGS {

// Moves fields out of a problem. The first failure stays in the error.
class c_array_problem : public opkiln_array_problem {
 public:
  c_array_problem(const char* name, const opkiln_array_problem& given, status& error)
      : opkiln_array_problem(given), name_(name), error_(error) {}

  // Each place is an `array_form`, or the `dims` of an array without gaps.
  template <class... Places>
  void take_inputs(Places&... places) {
    if (!has_inputs(sizeof...(Places))) return;
    (read(*inputs++, places), ...);
  }
  void take_each_input(std::span<array_form> places) {
    if (!has_inputs(places.size())) return;
    for (array_form& place : places) read(*inputs++, place);
  }
  void take_output(array_form& place) { read(std::exchange(output, {}), place); }
  void take_axes(dims& place) {
    read("axes", std::exchange(axes, nullptr), std::exchange(axis_count, 0), place);
  }
  void take_axis(index_t& place) {
    dims listed;
    take_axes(listed);
    if (listed.size() == 1) place = listed[0];
    if (listed.size() > 1 && error_)
      refuse(error_, errc::invalid_problem, "axes: there are {}, but {} takes one", listed.size(),
             name_);
  }

  bool all_taken() {
    const std::pair<const char*, bool> fields[]{{"output", !is_zero(output)},
                                                {"axes", axes != nullptr || axis_count != 0},
                                                {"height", height != 0},
                                                {"width", width != 0},
                                                {"interpolation", interpolation != 0},
                                                {"coordinates", coordinates != 0},
                                                {"groups", groups != 0},
                                                {"epsilon", !is_zero(epsilon)},
                                                {"keeps_mean", keeps_mean != 0},
                                                {"scale", !is_zero(scale)},
                                                {"zeroes_nan_rows", zeroes_nan_rows != 0}};
    for (const auto& [field, is_left] : fields) {
      if (is_left && error_) {
        refuse(error_, errc::invalid_problem, "{}: {} has no such field, so leave it zero", field,
               name_);
      }
    }
    return static_cast<bool>(error_);
  }

 private:
  bool has_inputs(std::size_t needed) {
    return (inputs != nullptr && input_count == needed) ||
           refuse(error_, errc::invalid_problem, "inputs: there are {}, but {} needs {}",
                  inputs == nullptr ? 0 : input_count, name_, needed);
  }

  void read(const char* field, const index_t* first, std::size_t count, dims& place) {
    if (!error_) return;
    if (count > dims::most_axes) {
      refuse(error_, errc::invalid_problem, "{}: it has {} numbers; the limit is {}", field, count,
             dims::most_axes);
    } else if (count > 0 && first == nullptr) {
      refuse(error_, errc::invalid_problem, "{}: it is null, but needs {} numbers", field, count);
    } else {
      place = dims(std::span(first, count));
    }
  }
  void read(const opkiln_array& given, array_form& place) {
    read("shape", given.shape, given.rank, place.shape);
    if (given.strides != nullptr) read("strides", given.strides, given.rank, place.strides);
  }
  void read(const opkiln_array& given, dims& place) {
    read("shape", given.shape, given.rank, place);
    if (given.strides != nullptr && error_)
      refuse(error_, errc::invalid_problem, "strides: {} takes arrays without gaps", name_);
  }

  const char* name_;
  status& error_;
};

template <std::size_t Inputs, class Problem>
void take_arrays(c_array_problem& rest, Problem& to) {
  if constexpr (requires { to.inputs; }) {
    rest.take_each_input(to.inputs);
  } else if constexpr (requires { to.table; }) {
    rest.take_inputs(to.table, to.indices);
  } else if constexpr (requires { to.left; }) {
    rest.take_inputs(to.left, to.right);
  } else if constexpr (requires { to.input; }) {
    rest.take_inputs(to.input);
  } else if constexpr (Inputs == 3) {
    rest.take_inputs(to.query, to.key, to.value);
  } else {
    rest.take_inputs(to.query, to.key, to.value, to.mask);
  }
  if constexpr (requires { to.output.strides; }) rest.take_output(to.output);
}

template <std::size_t Inputs, class Problem>
bool read_array_problem(const char* name, const opkiln_array_problem& given, Problem& to,
                        status& error) {
  c_array_problem rest(name, given, error);
  // A field that is left out keeps the problem's default.
  [[maybe_unused]] const auto take = []<class Field, class Place>(Field& field, Place& place) {
    if (is_zero(field)) return;
    if constexpr (std::is_enum_v<Place>) {
      place = enum_from_c<Place>(std::exchange(field, {}));
    } else {
      place = static_cast<Place>(std::exchange(field, {}));
    }
  };
  take_arrays<Inputs>(rest, to);
  if constexpr (requires { to.axes; }) rest.take_axes(to.axes);
  if constexpr (requires { to.axis; }) rest.take_axis(to.axis);
  if constexpr (requires { to.interpolation; }) {
    to.output = {std::exchange(rest.height, 0), std::exchange(rest.width, 0)};
    take(rest.interpolation, to.interpolation);
    take(rest.coordinates, to.coordinates);
  }
  if constexpr (requires { to.groups; }) take(rest.groups, to.groups);
  if constexpr (requires { to.epsilon; }) take(rest.epsilon, to.epsilon);
  if constexpr (requires { to.keeps_mean; }) take(rest.keeps_mean, to.keeps_mean);
  if constexpr (requires { to.scale; }) {
    take(rest.scale, to.scale);
    take(rest.zeroes_nan_rows, to.zeroes_nan_rows);
  }
  return rest.all_taken();
}

}  // namespace opkiln::detail::inline OPKILN_FLAGS
