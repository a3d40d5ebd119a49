// What relayout and rotate share: the start of their specs, and checking a run's arguments.
#pragma once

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

[[gnu::noinline]] inline status check_movement(const movement_spec& spec, const any_const_view& src,
                                               const any_const_view& dst, const context& lent,
                                               movement_call& call) {
  if (spec.run == nullptr) return empty_plan();
  const auto& [types, order, where] = spec.key;
  call.spec = &spec;
  if (auto valid =
          check_tensor({"src", types.src, order.src, where.space(), spec.input}, src, call.src);
      !valid) {
    return valid;
  }
  if (auto valid =
          check_tensor({"dst", types.dst, order.dst, where.space(), spec.output}, dst, call.dst);
      !valid) {
    return valid;
  }
  if (auto valid = check_context(lent, {}, call.crew); !valid) return valid;
  return check_disjoint(1, {{"dst", call.dst}, {"src", call.src}});
}

}  // namespace opkiln::detail
