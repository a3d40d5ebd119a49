// The functions behind a generated library's C header.
#pragma once

#include <ops/c/types.h>

#include <boost/mp11/algorithm.hpp>
#include <cstddef>
#include <span>
#include <string_view>

#include <ops/detail/c/names.hpp>
#include <ops/detail/c/plans.hpp>
#include <ops/detail/core/tasks.hpp>
#include <ops/kernel_set.hpp>
#include <ops/message.hpp>

namespace opkiln {

/// For `c_interface`: a tensor's `dl_tensor` is refused.
struct without_dlpack {
  static constexpr detail::dlpack_reader read = &detail::refuse_dlpack;
};

/// The four C functions over a `kernel_set`. Only its operators are compiled.
template <class Kernels, class Dlpack = without_dlpack>
class OPKILN_BY_FLAGS c_interface {
 public:
  static int plan(opkiln_plan* plan, const opkiln_kernel* kernel, const opkiln_problem* problem,
                  opkiln_error* message) {
    if (plan == nullptr || kernel == nullptr)
      return report({errc::invalid_problem, "plan and kernel: neither may be null"}, message);
    plan->opaque[0] = nullptr;
    status error;
    kernel_key key{};
    opkiln_problem whole{};
    if (!detail::widen_problem(problem, whole, error) || !detail::read_key(*kernel, key, error))
      return report(error, message);
    error = detail::missing_entry(*kernel, nullptr);
    boost::mp11::mp_for_each<operators>([&]<class Operator>(Operator /*each*/) {
      if (std::string_view(kernel->op) == Operator::name)
        error = plan_with<Operator>(*plan, *kernel, key, whole);
    });
    return report(error, message);
  }

  static int describe(const opkiln_plan* plan, int workers, opkiln_description* description,
                      opkiln_error* message) {
    const detail::c_methods* const methods = detail::c_methods::of(plan);
    status error;
    if (detail::check_planned(methods != nullptr, error) &&
        detail::check_struct("description", description, error)) {
      methods->describe(*plan, workers, *description);
    }
    return report(error, message);
  }

  static int pack(const opkiln_plan* plan, const opkiln_weights* weights, void* storage,
                  std::size_t bytes, void* stream, opkiln_packed* packed, opkiln_error* message) {
    const detail::c_methods* const methods = detail::c_methods::of(plan);
    if (status error; !detail::check_planned(methods != nullptr, error))
      return report(error, message);
    if (storage == nullptr || packed == nullptr)
      return report({errc::invalid_tensor, "storage and packed: neither may be null"}, message);
    const auto made =
        methods->pack(*plan, weights, {static_cast<std::byte*>(storage), bytes}, stream);
    if (made) detail::keep_in(std::span(packed->opaque), *made);
    return report(made.error(), message);
  }

  static int run(const opkiln_plan* plan, const opkiln_arguments* arguments,
                 const opkiln_context* resources, opkiln_error* message) {
    const detail::c_methods* const methods = detail::c_methods::of(plan);
    status error;
    if (detail::check_planned(methods != nullptr, error) &&
        detail::check_struct("arguments", arguments, error) &&
        (resources == nullptr || detail::check_struct("context", resources, error))) {
      const opkiln_context none{};
      const detail::c_executor threads{resources == nullptr ? none : *resources};
      error = methods->run(*plan, *arguments, threads.resources(), Dlpack::read);
    }
    return report(error, message);
  }

 private:
  template <class Kernel>
  using operator_in = typename Kernel::config::operation;
  using operators =
      boost::mp11::mp_unique<boost::mp11::mp_transform<operator_in, typename Kernels::list>>;

  template <class Operator>
  [[gnu::cold]] static status plan_with(opkiln_plan& memory, const opkiln_kernel& named,
                                        const kernel_key& key, const opkiln_problem& given) {
    typename Operator::problem problem;
    if (status error; !detail::read_problem(Operator::name, given, problem, error)) return error;
    const auto& entries = detail::entries_of<Operator, typename Kernels::list>;
    const auto planned = detail::dispatch<Operator>(
        entries, key, problem, [&](const kernel_key& /*key*/, const status* mismatch) {
          return detail::missing_entry(
              named, mismatch != nullptr ? mismatch->argument_at(0).name : nullptr);
        });
    if (planned) detail::c_plan<Operator>::keep(*planned, memory);
    return planned.error();
  }

  [[gnu::noinline]] static int report(const status& outcome, opkiln_error* message) {
    if (!outcome && message != nullptr) write_message(outcome, message->message);
    return static_cast<int>(outcome.code());
  }
};

}  // namespace opkiln
