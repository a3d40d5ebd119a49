// From the arguments of the C interface's `pack` and `run` to those of a plan.
#pragma once

#include <ops/c/types.h>

#include <cstddef>
#include <cstring>
#include <initializer_list>

#include <ops/context.hpp>
#include <ops/detail/c/problem.hpp>
#include <ops/detail/core/check_tensor.hpp>
#include <ops/detail/core/device.hpp>
#include <ops/filter.hpp>
#include <ops/kernel_key.hpp>
#include <ops/weights.hpp>

namespace opkiln::detail::inline OPKILN_FLAGS {

// For a struct that has had one size so far.
[[gnu::noinline]] inline bool check_struct(const char* name, const void* given, std::size_t known,
                                           status& error) {
  constexpr std::size_t largest = 4096;  // Any more is a size that was never set.
  if (given == nullptr) return refuse(error, errc::invalid_problem, "{}: it is null", name);
  const std::size_t size = *static_cast<const std::size_t*>(given);
  if (size < known || size > largest) {
    return refuse(error, errc::invalid_problem,
                  "{}: its struct_size is {}, but must be its sizeof, {}", name, size, known);
  }
  for (std::size_t i = known; i < size; ++i) {
    if (static_cast<const std::byte*>(given)[i] != std::byte{})
      return refuse(error, errc::invalid_problem, "{}: it sets a field of a later release", name);
  }
  return true;
}
template <class Struct>
bool check_struct(const char* name, const Struct* given, status& error) {
  static_assert(offsetof(Struct, struct_size) == 0);
  return check_struct(name, given, sizeof(Struct), error);
}

// The same for the problem, which also has release 1.0's size. `whole` starts out as zeros.
inline bool widen_problem(const opkiln_problem* given, opkiln_problem& whole, status& error) {
  constexpr std::size_t first_size = offsetof(opkiln_problem, output_padding);
  std::size_t size = 0;
  if (given != nullptr) std::memcpy(&size, given, sizeof size);
  if (size != first_size && !check_struct("problem", given, error)) return false;
  std::memcpy(&whole, given, size == first_size ? first_size : sizeof whole);
  return true;
}

// Where a kernel runs. The host has no runtime.
struct kernel_location {
  opkiln::backend backend;
  const device_runtime* device;
};

// Fills in a view's data, shape and strides from a DLTensor.
using dlpack_reader = bool (*)(const tensor_needs&, kernel_location, const void* dl_tensor,
                               any_view&, status&);

inline bool refuse_dlpack(const tensor_needs& needs, kernel_location /*where*/,
                          const void* /*dl_tensor*/, any_view& /*view*/, status& error) {
  return refuse(error, errc::invalid_tensor,
                "{}: to take a dl_tensor, the library needs dlpack = true in its manifest",
                needs.name);
}

class c_arguments : public opkiln_arguments {
 public:
  c_arguments(const opkiln_arguments& given, const kernel_key& key, const device_runtime* device,
              dlpack_reader read_dlpack, status& error)
      : opkiln_arguments(given),
        key_(key),
        device_(device),
        read_dlpack_(read_dlpack),
        error_(error) {}

  // Gives a field as a view, and leaves it out from then on. A failure shows in `all_taken`.
  template <class Tensor>
  any_view take(const char* name, Tensor& field, dtype type, layout order, const shape& size) {
    const Tensor given = std::exchange(field, Tensor{});
    return view_of({name, type, order, key_.backend.space(), size},
                   {given.data, given.shape, given.strides, given.dl_tensor});
  }
  any_view take_optional(const char* name, opkiln_input& field, dtype type, const shape& size) {
    return is_zero(field) ? any_view{} : take(name, field, type, key_.layout.dst, size);
  }

  [[nodiscard]] bool all_taken() const {
    const auto is_taken = [&](bool is_empty, const char* name) {
      return is_empty ||
             refuse(error_, errc::invalid_tensor, "{}: this call has no use for it", name);
    };
    return error_ && is_taken(is_zero(src), "src") && is_taken(is_zero(dst), "dst") &&
           is_taken(packed == nullptr, "packed") && is_taken(weights == nullptr, "weights") &&
           is_taken(is_zero(full_bias), "full_bias") && is_taken(is_zero(residual), "residual") &&
           is_taken(is_zero(dst_gradient), "dst_gradient") && is_taken(is_zero(other), "other") &&
           is_taken(gradient.data == nullptr, "gradient");
  }

 private:
  [[nodiscard, gnu::noinline]] any_view view_of(const tensor_needs& needs,
                                                const opkiln_input& given) const {
    any_view view(const_cast<void*>(given.data), needs.type, needs.order,
                  is_zero(given.shape) ? needs.size : from_c(given.shape));
    view.space = needs.space;
    const auto [batch, plane, row, pixel] = given.strides;
    if (!is_zero(given.strides)) view.strides = {batch, plane, row, pixel};
    if (given.dl_tensor != nullptr && error_)
      read_dlpack_(needs, {key_.backend, device_}, given.dl_tensor, view, error_);
    return view;
  }

  const kernel_key& key_;
  const device_runtime* device_;
  dlpack_reader read_dlpack_;
  status& error_;
};

// A filter's shape is the plan's, so its size is all that can be checked.
inline bool check_filter_size(const char* name, std::size_t given, const filter_shape& needed,
                              filter_format format, status& error) {
  const std::size_t elements = filter_elements(needed, format);
  return given == elements ||
         refuse(error, errc::invalid_tensor, "{}: it is {}, but the plan needs {} elements", name,
                given, elements);
}

struct c_weights {
  any_const_filter filter;
  any_const_bias bias;

  bool read(const opkiln_weights* given, const kernel_key& key, const filter_shape& size,
            bool is_last, status& error) {
    if (given == nullptr) return refuse(error, errc::invalid_tensor, "weights: there are none");
    if (!check_struct("weights", given, error)) return false;
    if (is_last != (given->next == nullptr)) {
      return refuse(error, errc::invalid_tensor,
                    "weights: `next` must be null in the last stage, and in no other");
    }
    if ((given->bias == nullptr) != (given->bias_size == 0) ||
        (given->scales == nullptr) != (given->scale_count == 0)) {
      return refuse(error, errc::invalid_tensor,
                    "bias and scales: each needs both its pointer and its size");
    }
    filter = {given->filter,
              key.types.weights,
              size,
              enum_from_c<filter_format>(given->format),
              {given->scales, given->scale_count},
              key.backend.space()};
    bias = {given->bias, bias_dtype_of(key.types.dst), given->bias_size};
    return check_filter_size("filter_size", given->filter_size, size, filter.format, error);
  }
};

// Calls `use` with the weights as a plan's `pack` and `run` take them, or gives `error`.
template <class Outcome, class Plan, class Use>
Outcome with_c_weights(const Plan& plan, const opkiln_weights* given, status& error,
                       const Use& use) {
  c_weights stage;
  if constexpr (requires { plan.filter_shapes(); }) {
    const auto [expand, depthwise, project] = plan.filter_shapes();
    typename Plan::plain_weights all;
    const auto read = [&](typename Plan::stage_weights& to, const filter_shape& size) {
      if (!stage.read(given, plan.key(), size, &to == &all.project, error)) return false;
      to = {stage.filter, stage.bias};
      given = given->next;
      return true;
    };
    const bool has_all = (expand.outputs == 0 || read(all.expand, expand)) &&
                         read(all.depthwise, depthwise) && read(all.project, project);
    return has_all ? use(all) : Outcome(error);
  } else {
    return stage.read(given, plan.key(), plan.filter_shape(), true, error)
               ? use(stage.filter, stage.bias)
               : Outcome(error);
  }
}

// The caller's `parallel_for` as an executor.
struct c_executor {
  const opkiln_context& given;

  [[nodiscard]] int workers() const { return given.workers; }
  void parallel_for(index_t count, task_ref work) const {
    given.parallel_for(given.pool, count, work.function, work.state);
  }
  // It refers to this object.
  [[nodiscard]] context resources() const {
    return {{static_cast<std::byte*>(given.workspace),
             given.workspace == nullptr ? 0 : given.workspace_bytes},
            given.parallel_for == nullptr ? executor_ref() : executor_ref(*this),
            given.stream,
            given.cublas};
  }
};

}  // namespace opkiln::detail::inline OPKILN_FLAGS
