// What every kernel type shares: reading its template arguments, and planning.
//
// An operator describes itself in a struct with
//   name                   its public name
//   problem, spec          what the user asks for, and its validated form
//   signatures, layouts    the lists of `types<>` and `from_to<>` that exist: the support trait
//   explain<HasSignature, HasLayouts>()         static_asserts that say what would work instead
//   resolve(problem, fixed, key, spec, error)   validation
//   resolve_types<Config>(spec, error)          optional: validation that only some dtypes need
//   check_prepared(spec, error)                 optional: validation of the backend's sizes
//   plan<Arguments>                             the class that runs a spec
// and names that struct in a specialisation of `operator_of`.
#pragma once

#include <boost/mp11/algorithm.hpp>
#include <boost/mp11/list.hpp>
#include <boost/mp11/set.hpp>
#include <cstddef>
#include <type_traits>

#include <ops/detail/core/arguments.hpp>
#include <ops/detail/core/assembler.hpp>
#include <ops/detail/core/device.hpp>
#include <ops/detail/core/own_layout.hpp>
#include <ops/detail/core/target.hpp>
#include <ops/kernel_key.hpp>
#include <ops/memory_needs.hpp>
#include <ops/status.hpp>

namespace opkiln::detail {

namespace mp = boost::mp11;

template <template <class, class, class, class...> class Kernel>
struct operator_of;

template <class Layout>
using same_layout = from_to<Layout, Layout>;

template <class Layouts>
using layouts_of = mp::mp_if_c<layout_tag<Layouts>, same_layout<Layouts>, Layouts>;

// A bare dtype abbreviates the operator's first signature that reads it.
template <class Operator, class Types>
struct expand_signature {
  template <class Signature>
  using reads_it = std::is_same<typename Signature::src, Types>;
  using type =
      mp::mp_front<mp::mp_push_back<mp::mp_copy_if<typename Operator::signatures, reads_it>,
                                    types<Types, Types, Types>>>;
};
template <class Operator, class Src, class Weights, class Dst>
struct expand_signature<Operator, types<Src, Weights, Dst>> {
  using type = types<Src, Weights, Dst>;
};
template <class Operator, class From, class To>
struct expand_signature<Operator, from_to<From, To>> {
  using type = types<From, none, To>;
};

template <class Operator, class Types>
using signature_of = typename expand_signature<Operator, Types>::type;

template <class Operator, class Types>
inline constexpr bool has_signature =
    mp::mp_contains<typename Operator::signatures, signature_of<Operator, Types>>::value;

template <class Operator, class Layouts>
inline constexpr bool has_layouts =
    layout_facts<layouts_of<Layouts>>::template is_among<typename Operator::layouts>;

template <class Operator, class Types, class Layouts, class Backend>
inline constexpr bool is_supported =
    has_signature<Operator, Types> && has_layouts<Operator, Layouts> && backend_tag<Backend>;

template <class Option, class Operator>
concept option_of = requires(typename Operator::problem problem) {
  typename Option::field;
  Option::apply(problem);
};

template <class Option>
using function_in = typename Option::function;
template <class Option>
using is_epilogue = mp::mp_valid<function_in, Option>;

template <class Option, class Operator, class Dst>
concept can_serve = !is_epilogue<Option>::value || Option::template suits<Operator, Dst>;

template <class Signature>
constexpr signature signature_value() {
  return {typename Signature::src{}, typename Signature::weights{}, typename Signature::dst{}};
}

// A kernel's template arguments in their full form. Backends are instantiated on this.
template <class Operator, class Signature, class Layouts, class Backend, class... Options>
struct kernel_config {
  using operation = Operator;
  using src = typename Signature::src;
  using weights = typename Signature::weights;
  using dst = typename Signature::dst;
  using src_layout = typename Layouts::src;
  using dst_layout = typename Layouts::dst;
  using backend = Backend;
  using options = mp_list<Options...>;
  using epilogue_option =  // Or void.
      mp::mp_front<mp::mp_push_back<mp::mp_copy_if<options, is_epilogue>, void>>;

  static constexpr int option_count = sizeof...(Options);
  static constexpr kernel_key key{
      signature_value<Signature>(), {src_layout{}, dst_layout{}}, Backend{}};
  // A problem in which only the fields that the options fix are filled in.
  static constexpr typename Operator::problem fixed = [] {
    typename Operator::problem problem{};
    (Options::apply(problem), ...);
    return problem;
  }();
};

// The one function that makes a file compile a kernel.
template <class Config>
struct compiled_here {
  using operation = typename Config::operation;

  OPKILN_BY_FLAGS [[gnu::cold]] static constexpr bool prepare(typename operation::spec& spec,
                                                              status& error) {
    using targets = typename targets_of<typename Config::backend>::type;
    if constexpr (requires { operation::template resolve_types<Config>(spec, error); }) {
      if (!operation::template resolve_types<Config>(spec, error)) return false;
    }
    if constexpr (Config::backend::info.space == memory::device) {
      error = device_entry<Config, typename operation::spec>::prepare(spec);
      return static_cast<bool>(error);
    } else if constexpr (std::is_void_v<targets>) {
      require_backend<Config, false>();
      return false;
    } else {
      return prepare_first<Config>(spec, error, targets{});
    }
  }
};

// One kernel as data, so that planning and dispatch are not compiled once per kernel.
template <class Operator>
struct kernel_entry {
  const kernel_key* key;
  const typename Operator::problem* fixed;
  bool (*prepare)(typename Operator::spec&, status&);
  int option_count;

  template <class Plan>
  OPKILN_BY_FLAGS [[gnu::cold, gnu::noinline]] static constexpr result<Plan> plan(
      const kernel_entry& entry, const typename Operator::problem& problem) {
    result<Plan> planned;
    status& error = planned.error_;
    typename Operator::spec spec{};
    bool ready = Operator::resolve(problem, *entry.fixed, *entry.key, spec, error) &&
                 entry.prepare(spec, error);
    if constexpr (requires { Operator::check_prepared(spec, error); })
      ready = ready && Operator::check_prepared(spec, error);
    if (ready) planned.value_ = Plan(spec);
    return planned;
  }
};

// Validation alone, for the compiler to do.
template <class Config, class Operator = typename Config::operation>
consteval result<typename Operator::spec> resolve_constant(
    const typename Operator::problem& wanted) {
  status error;
  typename Operator::spec spec{};
  if (!Operator::resolve(wanted, Config::fixed, Config::key, spec, error)) return error;
  if constexpr (requires { Operator::template resolve_types<Config>(spec, error); }) {
    if (!Operator::template resolve_types<Config>(spec, error)) return error;
  }
  return spec;
}

template <class Plan>
constexpr void cover(memory_needs& most, const Plan& plan, int workers) {
  const auto raise = [](std::size_t& bytes, std::size_t to) { bytes = bytes < to ? to : bytes; };
  raise(most.workspace_bytes, plan.workspace_bytes(workers));
  raise(most.plain_workspace_bytes, most.workspace_bytes);
  if constexpr (requires { plan.packed_bytes(); }) {
    raise(most.packed_bytes, plan.packed_bytes());
    raise(most.plain_workspace_bytes, plan.plain_workspace_bytes(workers));
  }
}

inline namespace OPKILN_FLAGS {
// A variable, so that it has a section of its own, and the linker keeps only the kernels in use.
template <class Config, class Source>
inline constexpr kernel_entry<typename Config::operation> entry_for{
    &Config::key, &Config::fixed, &Source::prepare, Config::option_count};
}  // namespace OPKILN_FLAGS

// `Source::prepare` completes a spec.
template <class Config, class Source = compiled_here<Config>>
struct usable_kernel {
 private:
  using operation = typename Config::operation;

 public:
  using config = Config;  // For the library alone.
  /// What `plan` takes.
  using problem = typename operation::problem;
  /// What `plan` gives.
  using plan_type = typename operation::template plan<typed_arguments<Config>>;

  /// The operator's name.
  static constexpr const char* name = operation::name;
  static constexpr kernel_key key = Config::key;

  /// Validates a problem and prepares to run it. Allocates nothing. For a problem that is a
  /// constant, `constant_plan` leaves much less code.
  OPKILN_BY_FLAGS static constexpr result<plan_type> plan(const problem& wanted) {
    return cold_call(&kernel_entry<operation>::template plan<plan_type>)(entry_for<Config, Source>,
                                                                         wanted);
  }

  /// The most memory that a plan of this problem asks for, on any of the kernel's instruction sets.
  /// It is worked out by the compiler, and so can size static arrays. For the CPU backend.
  static consteval result<memory_needs> needs(const problem& wanted, int workers = 1) {
    const auto resolved = resolve_constant<Config>(wanted);
    if (!resolved) return resolved.error();
    memory_needs most{};
    mp::mp_for_each<typename targets_of<typename Config::backend>::type>([&](auto isa) {
      typename operation::spec each = *resolved;
      prepare_for<Config>(isa, each);
      cover(most, plan_type(each), workers);
    });
    return most;
  }

 private:
  [[gnu::always_inline]] friend constexpr kernel_entry<operation> entry_of(
      usable_kernel /*kernel*/) {
    return entry_for<Config, Source>;
  }
};

// Stands in after a failed check, so that the check's message is the only error.
template <class Operator>
struct refused_kernel {
  using problem = typename Operator::problem;
  using plan_type = typename Operator::template plan<erased_arguments>;
  static result<plan_type> plan(const problem&);
};

template <class Operator, class Types, class Layouts, class Backend, class... Options>
constexpr auto check_kernel() {
  if constexpr (layout_facts<layouts_of<Layouts>>::has_unsound) {
    static_assert(!layout_facts<layouts_of<Layouts>>::has_unsound,
                  "opkiln: a layout needs a name of its own, an order with each of n, c, h and w "
                  "once, and a block of 1, 4, 8, 16 or 64");
    return refused_kernel<Operator>{};
  } else if constexpr (!has_signature<Operator, Types> || !has_layouts<Operator, Layouts>) {
    Operator::template explain<has_signature<Operator, Types>, has_layouts<Operator, Layouts>>();
    return refused_kernel<Operator>{};
  } else if constexpr (!backend_tag<Backend>) {
    static_assert(backend_tag<Backend>,
                  "opkiln: a kernel's third argument is its backend: ops::cpu, ops::cpu_with<...>, "
                  "ops::cuda, ops::cuda_with<...>, ops::hip or ops::reference");
    return refused_kernel<Operator>{};
  } else if constexpr (!(option_of<Options, Operator> && ...)) {
    static_assert((option_of<Options, Operator> && ...),
                  "opkiln: this operator has no such option; an option fixes a field of the "
                  "operator's problem");
    return refused_kernel<Operator>{};
  } else if constexpr (!(can_serve<Options, Operator,
                                   typename signature_of<Operator, Types>::dst> &&
                         ...)) {
    static_assert(sizeof...(Options) == 0,
                  "opkiln: an epilogue needs a forward convolution with an output of f32, f16 or "
                  "bf16");
    return refused_kernel<Operator>{};
  } else {
    static_assert(mp::mp_is_set<mp::mp_list<typename Options::field...>>::value,
                  "opkiln: two options of this kernel fix the same thing");
    return usable_kernel<kernel_config<Operator, signature_of<Operator, Types>, layouts_of<Layouts>,
                                       Backend, Options...>>{};
  }
}

template <class Operator, class Types, class Layouts, class Backend, class... Options>
using kernel = decltype(check_kernel<Operator, Types, Layouts, Backend, Options...>());

// Gives `value` the kernel's fixed value, if it has one, unless the problem asks for another.
// Both are false when left out.
template <class Field>
OPKILN_BY_FLAGS constexpr bool settle(Field& value, const Field& fixed) {
  if (!fixed) return true;
  if (value && !(value == fixed)) return false;
  value = fixed;
  return true;
}

// Every `option_mismatch` has its field's name as the first argument, where the C interface finds
// it.
OPKILN_BY_FLAGS [[gnu::always_inline]] constexpr bool refuse_option(status& error,
                                                                    const char* field) {
  return refuse(error, errc::option_mismatch, "{}: the kernel's type fixes another", field);
}

OPKILN_BY_FLAGS constexpr bool settle_input(shape& input, const shape& fixed, status& error) {
  if (fixed.n == 0) return true;
  if (input == shape{}) input = fixed;
  return input == fixed || refuse(error, errc::option_mismatch,
                                  "{}: the kernel's type fixes its shape at {}x{}x{}x{}", "input",
                                  fixed.n, fixed.c, fixed.h, fixed.w);
}

}  // namespace opkiln::detail
