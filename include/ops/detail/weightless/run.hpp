// What the operators with one input and no weights share: the start of their specs, and checking a
// run's arguments.
#pragma once

#include <ops/detail/core/check_tensor.hpp>
#include <ops/detail/core/device.hpp>
#include <ops/detail/core/overlap.hpp>
#include <ops/detail/core/tasks.hpp>
#include <ops/detail/core/tensor.hpp>
#include <ops/kernel_key.hpp>

namespace opkiln::detail {

struct weightless_call;

struct weightless_spec {
  kernel_key key{};
  shape input{};
  shape output{};
  bool works_in_place = false;
  // The backend fills in the rest.
  const char* isa = "none";
  workspace_needs workspace{};
  const device_runtime* device = nullptr;
  status (*run)(const weightless_call&) = nullptr;
};

// On a batch that is not empty.
struct weightless_call {
  const weightless_spec* spec = nullptr;
  tensor src{};
  tensor dst{};
  tensor other{};  // Only a binary operator has one.
  worker_set workers{};

  template <class Spec>
  OPKILN_BY_FLAGS [[nodiscard]] constexpr const Spec& spec_as() const {
    return static_cast<const Spec&>(*spec);
  }
};

inline namespace OPKILN_FLAGS {

// An input that is the very same tensor as the output is no overlap, where that is allowed.
inline operand input_of(const weightless_call& call, const char* name, const tensor& input) {
  const tensor& dst = call.dst;
  const bool is_dst = input.data == dst.data && input.size == dst.size && input.step == dst.step &&
                      input.bits == dst.bits;
  return call.spec->works_in_place && is_dst ? operand{name, byte_range{}} : operand{name, input};
}

// `call` has its spec, and its `other` if there is one.
[[gnu::noinline]] inline status run_unary(weightless_call& call, const any_const_view& src,
                                          const any_const_view& dst, const context& resources) {
  const weightless_spec& spec = *call.spec;
  const auto& [types, order, where] = spec.key;
  status error;
  if (check_planned(spec.run != nullptr, error) &&
      check_tensor({"src", types.src, order.src, where.space(), spec.input}, src, call.src,
                   error) &&
      check_tensor({"dst", types.dst, order.dst, where.space(), spec.output}, dst, call.dst,
                   error) &&
      check_context(resources, spec.workspace, call.workers, error) &&
      check_disjoint(2,
                     {{"dst", call.dst},
                      {"workspace", call.workers.workspace},
                      input_of(call, "src", call.src),
                      input_of(call, "other", call.other)},
                     error) &&
      spec.input.n > 0) {
    error = spec.run(call);
  }
  return error;
}

[[gnu::noinline]] inline status run_binary(const weightless_spec& spec, const shape& other_shape,
                                           const any_const_view& src, const any_const_view& other,
                                           const any_const_view& dst, const context& resources) {
  const auto& [types, order, where] = spec.key;
  weightless_call call{};
  call.spec = &spec;
  if (status error; !check_planned(spec.run != nullptr, error) ||
                    !check_tensor({"other", types.weights, order.src, where.space(), other_shape},
                                  other, call.other, error)) {
    return error;
  }
  return run_unary(call, src, dst, resources);
}

[[gnu::noinline]] inline status run_unary(const weightless_spec& spec, const any_const_view& src,
                                          const any_const_view& dst, const context& resources) {
  weightless_call call{};
  call.spec = &spec;
  return run_unary(call, src, dst, resources);
}

}  // namespace OPKILN_FLAGS
}  // namespace opkiln::detail
