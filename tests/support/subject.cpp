#include "support/subject.hpp"

#include <boost/mp11/algorithm.hpp>
#include <cstddef>
#include <memory>

#include <ops/conv2d.hpp>
#include <ops/conv_transpose.hpp>
#include <ops/fully_connected.hpp>

#include "device/stages.hpp"

namespace testing {
namespace {

struct engine_planner {
  engine which;

  template <template <class, class, class, class...> class Operator>
  [[nodiscard]] ops::result<ops::any_plan<Operator>> plan(
      ops::signature types, ops::layout_pair layout, const problem_of<Operator>& problem) const {
    return plan_on<Operator>(which, types, layout, problem);
  }

  [[nodiscard]] ops::result<any_conv_plan> plan_dense(const conv_problem& p) const {
    const ops::layout_pair layouts{p.input_layout.value_or(p.layout), p.layout};
    if (p.kind == family::fully_connected) {
      return plan<ops::fully_connected>(p.types, layouts,
                                        {p.input, p.outputs, p.activation, p.quantization});
    }
    if (p.kind == family::conv_transpose) {
      return plan<ops::conv_transpose>(
          p.types, layouts,
          {p.input, p.outputs, p.groups, p.window, p.stride, p.padding, p.output_padding,
           p.dilation, p.activation, p.quantization});
    }
    return plan<ops::conv2d>(p.types, layouts,
                             {p.input, p.outputs, p.groups, p.window, p.stride, p.padding,
                              p.dilation, p.flip, p.activation, p.quantization});
  }
};

// Looks like a kernel set to `relayout_format`.
template <engine Which>
struct engine_kernels {
  template <template <class, class, class, class...> class Operator>
  static ops::result<ops::any_plan<Operator>> plan(const ops::kernel_key& key,
                                                   const problem_of<Operator>& problem) {
    return plan_on<Operator>(Which, key.types, key.layout, problem);
  }
};

}  // namespace

std::unique_ptr<stage> stage_of(engine which) {
  using enum engine;
  if constexpr (is_built(simt32)) {
    if (which >= simt32 && which <= simt_cublas) {
      return make_simt_stage(which == simt64 || which == simt64_reversed ? 64 : 32,
                             which == simt32_reversed || which == simt64_reversed);
    }
  }
  if constexpr (is_built(cuda)) {
    if (which == cuda || which == cuda_cublas) return make_cuda_stage();
  }
  if constexpr (is_built(hip)) {
    if (which == hip) return make_hip_stage();
  }
  return std::make_unique<stage>();
}

subject subject_of(engine which) {
  subject made = make_subject(name_of(which), engine_planner{which});
  made.make_stage = [which] { return stage_of(which); };
  boost::mp11::mp_with_index<engine_names.size()>(
      static_cast<std::size_t>(which), [&]<class Index>(Index /*i*/) {
        made.relayout_format = [](const auto& param, const auto& src, const auto& dst,
                                  const auto& resources) {
          return ops::megdnn::relayout_format<engine_kernels<engine{Index::value}>>(param, src, dst,
                                                                                    {}, resources);
        };
      });
  return made;
}

}  // namespace testing
