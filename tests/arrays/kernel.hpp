// A kernel of an operator on arrays as a run-time value, with its code for each engine.
#pragma once

#include <algorithm>
#include <array>
#include <boost/mp11/algorithm.hpp>
#include <cstddef>
#include <cstdint>
#include <map>
#include <type_traits>
#include <utility>
#include <vector>

#include <ops/array_plan.hpp>

#include "arrays/test_array.hpp"
#include "support/check.hpp"
#include "support/subject.hpp"
#include "support/threads.hpp"

namespace arrays {

using testing::check_property;
using testing::engine;
using inputs = std::vector<const test_array*>;

template <engine Which>
using backend_of = std::conditional_t<Which == engine::reference, ops::reference,
                                      ops::cpu_with<testing::isa_of<Which>>>;

// `place(array)` gives the address of its first element.
template <class Plan, class Place, class Output, class... Inputs>
ops::status run_plan(const Plan& plan, const inputs& given, const test_array& output,
                     const Place& place, const ops::context& resources,
                     Output (* /*signature*/)(Inputs...)) {
  return [&]<std::size_t... Number>(std::index_sequence<Number...> /*each*/) {
    return plan.run(reinterpret_cast<const ops::storage_t<Inputs>*>(place(*given[Number]))...,
                    reinterpret_cast<ops::storage_t<Output>*>(place(output)), resources);
  }(std::index_sequence_for<Inputs...>{});
}

template <class Problem>
struct kernel {
  using runner = ops::status (*)(engine, const Problem&, const inputs&, const test_array&,
                                 ops::executor_ref);

  std::array<runner, testing::engine_names.size()> runners{};
  ops::dtype output;
  std::array<ops::dtype, 4> input{};

  ops::status try_into(const test_array& into, engine which, const Problem& problem,
                       const inputs& given, ops::executor_ref on = {}) const {
    return runners.at(static_cast<std::size_t>(which))(which, problem, given, into, on);
  }

  // Also requires that nothing else is written, and that threads change no bit.
  [[nodiscard]] values run(engine which, const Problem& problem, const inputs& given,
                           const ops::array_form& form, bool must_share = false) const {
    const test_array alone(output, form);
    testing::require_success(try_into(alone, which, problem, given));
    require(alone.has_only_elements_written(), "only the output's elements are written");
    if (which == engine::reference || testing::is_device(which)) return alone.read();
    const test_array shared(output, form, {}, testing::guard::start);
    testing::racing_executor threads(3);
    testing::require_success(try_into(shared, which, problem, given, threads));
    require(std::ranges::equal(alone.bytes(), shared.bytes()), "threads change no bit");
    require(!must_share || threads.times_used() > 0, "the work is shared");
    return alone.read();
  }
};

template <class Kernel>
inline constexpr typename Kernel::operation::signature* signature_of = nullptr;

// A fault that a device reports as it runs counts as the outcome.
template <class Kernel>
ops::status plan_and_run(engine which, const typename Kernel::problem& problem, const inputs& given,
                         const test_array& output, ops::executor_ref on) {
  const auto plan = Kernel::plan(problem);
  if (!plan) return plan.error();
  const testing::guarded_buffer workspace(plan->workspace_bytes(on.workers()));
  const testing::guarded_buffer fault(sizeof(std::int32_t));
  std::ranges::fill(fault.bytes(), std::byte{});
  const auto stage = testing::stage_of(which);
  std::map<const test_array*, std::byte*> placed;
  const auto place = [&](const test_array& array) {
    if (!placed.contains(&array)) placed[&array] = stage->place(array.bytes());
    return placed[&array] + (array.first() - array.bytes().data());
  };
  ops::context resources = stage->lend(workspace.bytes(), on);
  resources.fault = reinterpret_cast<std::int32_t*>(stage->place(fault.bytes()));
  const ops::status done =
      stage->finished(run_plan(*plan, given, output, place, resources, signature_of<Kernel>));
  const std::int32_t reported = *reinterpret_cast<const std::int32_t*>(fault.data());
  return reported == 0 ? done : ops::status(static_cast<ops::errc>(reported));
}

// `On::template type<Backend>` is the kernel. A device's comes from tests/device/arrays.cpp.
template <class On, std::size_t Engines = testing::engine_names.size(),
          class Problem = typename On::template type<ops::reference>::problem>
constexpr kernel<Problem> on_engines() {
  kernel<Problem> all;
  [&]<class Output, class... Inputs>(Output (* /*signature*/)(Inputs...)) {
    all.output = Output{};
    all.input = {Inputs{}...};
  }(signature_of<typename On::template type<ops::reference>>);
  boost::mp11::mp_for_each<boost::mp11::mp_iota_c<Engines>>([&](auto number) {
    constexpr engine which{decltype(number)::value};
    if constexpr (testing::is_built(which) && testing::is_device(which)) {
      all.runners[number] =
          &plan_and_run<typename On::template type<testing::device_backend_of<which>>>;
    } else if constexpr (testing::is_built(which)) {
      all.runners[number] = &plan_and_run<typename On::template type<backend_of<which>>>;
    }
  });
  return all;
}

template <template <class...> class Operator, class... Front>
struct before_backend {
  template <class Backend>
  using type = Operator<Front..., Backend>;
};

template <template <class...> class Operator, class... Front>
inline constexpr auto kernel_of = on_engines<before_backend<Operator, Front...>>();
template <template <class...> class Operator, class... Front>
inline constexpr auto host_kernel_of =
    on_engines<before_backend<Operator, Front...>, testing::host_engines.size()>();

// The error of a problem that cannot be planned.
template <class Kernel>
void check_refused(const typename Kernel::problem& problem, ops::errc code, const char* words) {
  testing::check_error(Kernel::plan(problem).error(), code, words);
}

}  // namespace arrays
