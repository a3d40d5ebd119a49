// How a kernel type reaches its code on a host backend.
//
// A backend lists its targets, the best first. A target has `isa::name` and `available()`, and its
// namespace has two functions for each operator, which also serve targets that derive from it:
//   choose(target, operator, Config, call)    optional: the schedule that this one call needs
//   prepare(target, operator, Config, spec&)  sets the spec's sizes and entry points
// and one for all kernels with an `epilogue` option:
//   loop_of(target, option)                   the spec's `epilogue`
// A schedule names the tiles and passes that may run. `prepare` reads it with `schedule_or`, and
// refers to no other code. Its fields are bytes that the union of two schedules joins by OR.
// None is an array: as template arguments, g++ 12 takes arrays for equal if the same values were
// assigned to other elements.
#pragma once

#include <array>
#include <boost/mp11/list.hpp>
#include <cstddef>
#include <cstdint>
#include <type_traits>

#include <ops/detail/base/bits.hpp>
#include <ops/detail/core/strict_floats.hpp>
#include <ops/status.hpp>

namespace opkiln::detail::inline OPKILN_FLAGS {

// A backend's header specialises this.
template <class Backend>
struct targets_of {
  using type = void;
};

// Of an operator that has the same code for every problem.
struct only_schedule {
  bool unused = false;
};

// A kernel type, held to one schedule.
template <class Config, auto Schedule>
struct scheduled : Config {
  static constexpr auto schedule = Schedule;
};

template <class Config>
concept is_scheduled = requires { Config::schedule; };

template <class Config>
concept has_epilogue_option = requires { typename Config::epilogue_option::function; };

// `every` is the union of the schedules that the kernel's type allows, as a run-time plan needs.
template <class Config, class Schedule>
constexpr Schedule schedule_or(const Schedule& every) {
  if constexpr (requires { requires std::is_same_v<decltype(Config::schedule), const Schedule>; }) {
    return Config::schedule;
  } else {
    return every;
  }
}

// Where a kernel needs a tile that its schedule lacks. That would be a fault of `choose`, and must
// not pass for a result.
[[noreturn, gnu::always_inline]] inline void left_schedule() { __builtin_trap(); }

template <class Schedule>
constexpr Schedule union_of(const Schedule& a, const Schedule& b) {
  using bytes = std::array<std::uint8_t, sizeof(Schedule)>;
  auto both = bits_as<bytes>(a);
  for (std::size_t i = 0; i < both.size(); ++i) both[i] |= bits_as<bytes>(b)[i];
  return bits_as<Schedule>(both);
}

template <class Config, class Target, class Call>
constexpr auto choose_for(Target isa, const Call& call) {
  if constexpr (requires { choose(isa, typename Config::operation{}, Config{}, call); }) {
    return choose(isa, typename Config::operation{}, Config{}, call);
  } else {
    return only_schedule{};
  }
}

template <class Config, bool IsIncluded>
constexpr void require_backend() {
  static_assert(IsIncluded,
                "opkiln: this kernel's backend is not included; include <ops/ops.hpp>, or the "
                "operator's header under <ops/backend/>, with no OPKILN_WITHOUT_ macro for an "
                "instruction set that it names");
}

template <class Config, class Target, class Spec>
constexpr void prepare_for(Target isa, Spec& spec) {
  require_strict_floats<Config>();
  spec.isa = Target::isa::name;
  if constexpr (requires { prepare(isa, typename Config::operation{}, Config{}, spec); }) {
    prepare(isa, typename Config::operation{}, Config{}, spec);
  } else {
    require_backend<Config, false>();
  }
  if constexpr (has_epilogue_option<Config> && requires { spec.epilogue; }) {
    constexpr bool is_included = requires { loop_of(isa, typename Config::epilogue_option{}); };
    static_assert(is_included, "opkiln: an epilogue needs <ops/backend/cpu/epilogue.hpp>");
    if constexpr (is_included) spec.epilogue = loop_of(isa, typename Config::epilogue_option{});
  }
}

template <class Config, class Spec, class... Targets>
constexpr bool prepare_first(Spec& spec, status& error, boost::mp11::mp_list<Targets...> /*all*/) {
  return (... || (Targets::available() && (prepare_for<Config>(Targets{}, spec), true))) ||
         refuse(
             error, errc::unsupported_cpu,
             "this processor runs none of the kernel's instruction sets; add ops::isa::portable");
}

}  // namespace opkiln::detail::inline OPKILN_FLAGS
