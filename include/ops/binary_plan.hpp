// The plan of an operator that has two inputs and no weights. It never changes, so one can serve
// many threads at once.
#pragma once

#include <ops/unary_plan.hpp>

namespace opkiln {

/// Runs `add` or `multiply`.
template <class Spec, class Arguments>
class binary_plan : public detail::weightless_plan_base<Spec> {
 public:
  using detail::weightless_plan_base<Spec>::weightless_plan_base;

  OPKILN_BY_FLAGS [[nodiscard]] constexpr const shape& other_shape() const {
    return this->spec().other_input;
  }

  /// An error leaves `dst` untouched.
  OPKILN_BY_FLAGS status run(const typename Arguments::src& src,
                             const typename Arguments::src& other,
                             const typename Arguments::dst& dst,
                             const context& resources = {}) const {
    return detail::run_binary(this->spec(), other_shape(), src, other, dst, resources);
  }
};

}  // namespace opkiln
