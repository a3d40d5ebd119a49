// What relayout and rotate share: the start of their specs, and checking a run's arguments.
#pragma once

#include <ops/detail/check_tensor.hpp>
#include <ops/detail/device.hpp>
#include <ops/detail/overlap.hpp>
#include <ops/detail/schedule.hpp>
#include <ops/detail/tensor.hpp>
#include <ops/kernel_key.hpp>

namespace opkiln::detail {

struct movement_call;

struct movement_spec {
  kernel_key key;
  shape input;
  shape output;
  // The backend fills in the rest.
  const char* isa = "none";
  const device_runtime* device = nullptr;
  status (*run)(const movement_call&) = nullptr;
};

// On a batch that is not empty.
struct movement_call {
  const movement_spec* spec = nullptr;
  tensor src;
  tensor dst;
  workers crew;

  template <class Spec>
  [[nodiscard]] const Spec& spec_as() const {
    return static_cast<const Spec&>(*spec);
  }
};

OPKILN_BY_FLAGS [[gnu::noinline]] inline status run_movement(const movement_spec& spec,
                                                             const any_const_view& src,
                                                             const any_const_view& dst,
                                                             const context& lent) {
  const auto& [types, order, where] = spec.key;
  movement_call call;
  call.spec = &spec;
  status error;
  if (check_planned(spec.run != nullptr, error) &&
      check_tensor({"src", types.src, order.src, where.space(), spec.input}, src, call.src,
                   error) &&
      check_tensor({"dst", types.dst, order.dst, where.space(), spec.output}, dst, call.dst,
                   error) &&
      check_context(lent, {}, call.crew, error) &&
      check_disjoint(1, {{"dst", call.dst}, {"src", call.src}}, error) && spec.input.n > 0) {
    error = spec.run(call);
  }
  return error;
}

}  // namespace opkiln::detail
