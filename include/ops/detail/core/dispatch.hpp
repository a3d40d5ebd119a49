// Expanding type lists into tables of kernels, and choosing from such a table at run time.
#pragma once

#include <array>
#include <boost/mp11/algorithm.hpp>
#include <boost/mp11/list.hpp>
#include <boost/mp11/set.hpp>
#include <cstddef>
#include <span>
#include <type_traits>

#include <ops/detail/core/kernel.hpp>

namespace opkiln::detail {

template <class Type>
struct list_of_one {
  using type = mp::mp_list<Type>;
};
template <class... Types>
struct list_of_one<mp::mp_list<Types...>> {
  using type = mp::mp_list<Types...>;
};
template <class Type>
using as_list = typename list_of_one<Type>::type;

template <template <class, class, class, class...> class Kernel>
struct kernel_maker {
  template <class... Arguments>
  using fn = typename mp::mp_defer<Kernel, Arguments...>::type;
};

template <class Member>
struct flatten {
  using type = mp::mp_list<Member>;
};
template <class... Members>
struct flatten<mp::mp_list<Members...>> {
  using type = mp::mp_append<mp::mp_list<>, typename flatten<Members>::type...>;
};

// By halves: mp_unique recurses once for each member, and nvcc allows 200 levels.
template <class List, std::size_t Half = mp::mp_size<List>::value / 2>
struct without_repeats {
  using type = mp::mp_unique<List>;
};
template <class List, std::size_t Half>
  requires(Half > 32)
struct without_repeats<List, Half> {
  using front = typename without_repeats<mp::mp_take_c<List, Half>>::type;
  using back = typename without_repeats<mp::mp_drop_c<List, Half>>::type;
  using type = mp::mp_append<front, mp::mp_set_difference<back, front>>;
};

template <class Operator>
struct implements {
  template <class Kernel>
  using fn = std::is_same<typename Kernel::config::operation, Operator>;
};

inline namespace OPKILN_FLAGS {

template <class Operator, class... Kernels>
constexpr auto make_entries(mp::mp_list<Kernels...> /*kernels*/) {
  static_assert(
      mp::mp_none_of<mp::mp_list<typename Kernels::config::epilogue_option...>, is_epilogue>::value,
      "opkiln: a kernel_set cannot tell epilogues apart; plan with the kernel's type");
  return std::array<kernel_entry<Operator>, sizeof...(Kernels)>{entry_of(Kernels{})...};
}

template <class Operator, class Kernels>
inline constexpr auto entries_of =
    make_entries<Operator>(mp::mp_copy_if_q<Kernels, implements<Operator>>{});

// The run-time twin of `signature_of`.
template <class... Signatures>
signature expand(signature given, mp::mp_list<Signatures...> /*supported*/) {
  if (given.dst != dtype{}) return given;
  static constexpr std::array<signature, sizeof...(Signatures)> supported{
      signature_value<Signatures>()...};
  for (const signature& each : supported) {
    if (each.src == given.src) return each;
  }
  return {given.src, given.src, given.src};
}

inline status missing_kernel(const char* name, const kernel_key& key) {
  const auto [src, weights, dst] = key.types;
  const char* const order = key.layout.src.name();
  const char* const where = key.backend.name();
  if (weights != dtype{}) {
    return {
        errc::missing_kernel,
        "no such kernel in the set: add ops::{}<ops::types<ops::{}, ops::{}, ops::{}>, ops::{}, "
        "ops::{}>",
        {name, src.name(), weights.name(), dst.name(), order, where}};
  }
  if (src == dst && key.layout.src == key.layout.dst) {
    return {errc::missing_kernel,
            "no such kernel in the set: add ops::{}<ops::{}, ops::{}, ops::{}>",
            {name, src.name(), order, where}};
  }
  return {errc::missing_kernel,
          "no such kernel in the set: add ops::{}<ops::from_to<ops::{}, ops::{}>, "
          "ops::from_to<ops::{}, ops::{}>, ops::{}>",
          {name, src.name(), dst.name(), order, key.layout.dst.name(), where}};
}

// Fills in each field that an option could fix, and that has a default.
template <class Problem>
Problem with_defaults(Problem given) {
  [[maybe_unused]] const auto settle_on_first = [](auto& field) {
    if (!field) field.emplace();
  };
  if constexpr (requires { given.activation; }) settle_on_first(given.activation);
  if constexpr (requires { given.quantization; }) settle_on_first(given.quantization.rounding);
  if constexpr (requires { given.rotation; }) settle_on_first(given.rotation);
  if constexpr (requires { given.stride; }) {
    if (!given.stride) given.stride = 1;
  }
  if constexpr (requires { given.dilation; }) {
    if (!given.dilation) given.dilation = 1;
  }
  return given;
}

// `missing(key, mismatch)` gives the error if no entry suits. The second is null unless one would
// but for its options.
template <class Operator, class Missing,
          class Plan = typename Operator::template plan<erased_arguments>>
[[gnu::cold]] result<Plan> dispatch(std::span<const kernel_entry<Operator>> entries, kernel_key key,
                                    const typename Operator::problem& problem, Missing missing) {
  key.types = expand(key.types, typename Operator::signatures{});
  // Otherwise a stride that is left out would mean whatever some member happens to fix.
  const typename Operator::problem complete = with_defaults(problem);
  result<Plan> best = missing(key, nullptr);
  int best_options = -1;
  for (const kernel_entry<Operator>& entry : entries) {
    if (*entry.key != key || entry.option_count <= best_options) continue;
    const result<Plan> planned =
        cold_call(&kernel_entry<Operator>::template plan<Plan>)(entry, complete);
    if (planned) {
      best = planned;
      best_options = entry.option_count;
    } else if (!best && planned.error().code() != errc::option_mismatch) {
      best = planned;
    } else if (best.error().code() == errc::missing_kernel) {
      best = missing(key, &planned.error());
    }
  }
  return best;
}

}  // namespace OPKILN_FLAGS
}  // namespace opkiln::detail
