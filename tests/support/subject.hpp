// A backend under test, as a value. Tests and the conformance runner reach kernels through this
// alone, so another backend joins them by providing one.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <utility>

#include <ops/megdnn.hpp>
#include <ops/rotate.hpp>

#include "support/conv_problem.hpp"
#include "support/engine.hpp"
#include "support/stage.hpp"

namespace testing {

// The forward operators and data gradients share one plan type, the filter gradients another.
using any_conv_plan = ops::any_plan<ops::depthwise>;
using any_filter_gradient_plan = ops::any_plan<ops::depthwise_backward_filter>;

struct subject {
  std::string name;
  std::function<ops::result<any_conv_plan>(const conv_problem&)> plan_conv;
  std::function<ops::result<any_filter_gradient_plan>(const conv_problem&)> plan_filter_gradient;
  std::function<ops::result<ops::any_plan<ops::rotate>>(ops::signature, ops::layout_pair,
                                                        const ops::rotate_problem&)>
      plan_rotate;
  std::function<ops::status(const ops::megdnn::relayout_param&, const ops::megdnn::source&,
                            const ops::megdnn::destination&, const ops::context&)>
      relayout_format;
  std::function<std::unique_ptr<stage>()> make_stage = [] { return std::make_unique<stage>(); };
};

// `planner.plan<Operator>(signature, layouts, problem)` gives a `result<any_plan<Operator>>`.
template <class Planner>
subject make_subject(std::string name, Planner planner) {
  const auto plan_conv = [planner](const conv_problem& p) {
    if (p.pass == role::forward) {
      if constexpr (requires { planner.plan_dense(p); }) {
        if (p.kind > family::local) return planner.plan_dense(p);
      }
      if (p.kind == family::depthwise) {
        return planner.template plan<ops::depthwise>(p.types, p.layout, p.as_depthwise());
      }
      if (p.kind == family::conv1x1) {
        return planner.template plan<ops::conv1x1>(p.types, p.layout, p.as_conv1x1());
      }
      return planner.template plan<ops::local>(p.types, p.layout, p.as_local());
    }
    if (p.kind == family::depthwise) {
      return planner.template plan<ops::depthwise_backward_data>(p.types, p.layout,
                                                                 p.as_depthwise());
    }
    if (p.kind == family::conv1x1) {
      return planner.template plan<ops::conv1x1_backward_data>(p.types, p.layout, p.as_conv1x1());
    }
    return planner.template plan<ops::local_backward_data>(p.types, p.layout, p.as_local());
  };
  const auto plan_filter_gradient = [planner](const conv_problem& p) {
    if (p.kind == family::depthwise) {
      return planner.template plan<ops::depthwise_backward_filter>(p.types, p.layout,
                                                                   p.as_depthwise());
    }
    if (p.kind == family::conv1x1) {
      return planner.template plan<ops::conv1x1_backward_filter>(p.types, p.layout, p.as_conv1x1());
    }
    return planner.template plan<ops::local_backward_filter>(p.types, p.layout, p.as_local());
  };
  subject made;
  made.name = std::move(name);
  made.plan_conv = plan_conv;
  made.plan_filter_gradient = plan_filter_gradient;
  made.plan_rotate = [planner](ops::signature types, ops::layout_pair layout,
                               const ops::rotate_problem& p) {
    return planner.template plan<ops::rotate>(types, layout, p);
  };
  return made;
}

subject subject_of(engine which);
std::unique_ptr<stage> stage_of(engine which);

}  // namespace testing
