// The functions behind a generated library's C header, for the operators on arrays.
#pragma once

#include <ops/c/array_types.h>
#include <ops/c/types.h>

#include <cstddef>
#include <span>
#include <string_view>
#include <utility>

#include <ops/array_plan.hpp>
#include <ops/detail/c/array_problem.hpp>
#include <ops/detail/c/plans.hpp>
#include <ops/message.hpp>

namespace opkiln {

namespace detail::inline OPKILN_FLAGS {

// An `opkiln_array_plan` holds a pointer to one of these, and then the plan itself.
struct c_array_methods {
  std::size_t inputs;
  status (*plan)(const char* name, const opkiln_array_problem&, opkiln_array_plan&);
  void (*describe)(const opkiln_array_plan&, int workers, opkiln_array_description&);
  status (*run)(const opkiln_array_plan&, const void* const* inputs, void* output, const context&);

  static const c_array_methods* of(const opkiln_array_plan* plan) {
    return plan == nullptr ? nullptr : static_cast<const c_array_methods*>(plan->opaque[0]);
  }
};

template <class Kernel, class Signature = typename Kernel::operation::signature>
class c_array_kernel;

template <class Kernel, class Output, class... Inputs>
class c_array_kernel<Kernel, Output(Inputs...)> {
  using plan_type = typename Kernel::plan_type;

  [[gnu::cold]] static status plan(const char* name, const opkiln_array_problem& given,
                                   opkiln_array_plan& memory) {
    typename Kernel::problem problem;
    if (status error; !read_array_problem<sizeof...(Inputs)>(name, given, problem, error))
      return error;
    const auto planned = Kernel::plan(problem);
    if (planned) keep_in(std::span(memory.opaque).template subspan<1>(), *planned);
    return planned.error();
  }

  static void describe(const opkiln_array_plan& memory, int workers,
                       opkiln_array_description& facts) {
    const auto& kept = kept_in<plan_type>(&memory.opaque[1]);
    facts = {sizeof facts, 0, {}, kept.workspace_bytes(workers), kept.instruction_set()};
    for (const index_t extent : kept.output_shape()) facts.shape[facts.rank++] = extent;
  }

  static status run(const opkiln_array_plan& memory, const void* const* inputs, void* output,
                    const context& resources) {
    return [&]<std::size_t... Number>(std::index_sequence<Number...>) {
      return kept_in<plan_type>(&memory.opaque[1])
          .run(static_cast<const storage_t<Inputs>*>(inputs[Number])...,
               static_cast<storage_t<Output>*>(output), resources);
    }(std::index_sequence_for<Inputs...>{});
  }

 public:
  static constexpr c_array_methods methods{sizeof...(Inputs), &plan, &describe, &run};
};

}  // namespace detail::inline OPKILN_FLAGS

/// The three C functions over kernels on arrays. `Names` has a name for each, in order.
template <const auto& Names, class... Kernels>
class OPKILN_BY_FLAGS c_array_interface{public : static int plan(
    opkiln_array_plan * plan, const char* kernel, const opkiln_array_problem* problem,
    opkiln_error* message){if (plan != nullptr) plan->opaque[0] = nullptr;
if (plan == nullptr || kernel == nullptr)
  return report({errc::invalid_problem, "plan and kernel: neither may be null"}, message);
status error;
if (!detail::check_struct("problem", problem, error)) return report(error, message);
static constexpr const detail::c_array_methods* all[]{&detail::c_array_kernel<Kernels>::methods...};
for (std::size_t i = 0; i < sizeof...(Kernels); ++i) {
  if (std::string_view(kernel) != Names[i]) continue;
  error = all[i]->plan(Names[i], *problem, *plan);
  if (error) plan->opaque[0] = const_cast<detail::c_array_methods*>(all[i]);
  return report(error, message);
}
return report({errc::missing_kernel,
               "the library has no kernel named \"{}\"; its header lists those that it has",
               {kernel}},
              message);
}  // namespace opkiln

static int describe(const opkiln_array_plan* plan, int workers,
                    opkiln_array_description* description, opkiln_error* message) {
  const detail::c_array_methods* const methods = detail::c_array_methods::of(plan);
  status error;
  if (detail::check_planned(methods != nullptr, error) &&
      detail::check_struct("description", description, error)) {
    methods->describe(*plan, workers, *description);
  }
  return report(error, message);
}

static int run(const opkiln_array_plan* plan, const void* const* inputs, std::size_t input_count,
               void* output, const opkiln_context* resources, opkiln_error* message) {
  const detail::c_array_methods* const methods = detail::c_array_methods::of(plan);
  if (status error; !detail::check_planned(methods != nullptr, error) ||
                    (resources != nullptr && !detail::check_struct("context", resources, error))) {
    return report(error, message);
  }
  if (inputs == nullptr || input_count != methods->inputs) {
    return report({errc::invalid_tensor,
                   "inputs: there are {}, but the kernel needs {}",
                   {inputs == nullptr ? 0 : input_count, methods->inputs}},
                  message);
  }
  const opkiln_context none{};
  const detail::c_executor threads{resources == nullptr ? none : *resources};
  return report(methods->run(*plan, inputs, output, threads.resources()), message);
}

private:
[[gnu::noinline]] static int report(const status& outcome, opkiln_error* message) {
  if (!outcome && message != nullptr) write_message(outcome, message->message);
  return static_cast<int>(outcome.code());
}
}
;

}  // namespace opkiln
