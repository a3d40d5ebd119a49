// What the compiler works out for a constant problem, and the few checks that are left to a run.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <type_traits>

#include <ops/detail/core/format.hpp>
#include <ops/detail/core/kernel.hpp>
#include <ops/detail/core/tasks.hpp>

namespace opkiln::detail::inline OPKILN_FLAGS {

// What a constant plan knows of its arrays besides their shapes.
struct constant_arrays {
  bool has_residual = false;
  index_t src_channels = 0;  // Of the tensor that it is a slice of, or 0.
  index_t dst_channels = 0;
};

// Each family of operators specialises this for its spec, with
//   call_of(spec, arrays)                  what `choose` takes: tensors without data
//   constants, constants_of(spec, arrays)  all that a run needs, and no other entry point
//   check(spec, arrays, error)             what only this family has to validate
template <class Spec>
struct constant_family;

// As a template's argument, the compiler prints it.
struct reason {
  char text[160]{};

  consteval explicit reason(const status& error) {
    if (!error) write_message(error, text);
  }
};

template <reason Reason>
struct invalid_problem {
  static_assert(Reason.text[0] == '\0',
                "opkiln: this constant problem is not valid; the compiler has quoted the reason");
};

// What validation leaves to a run-time plan's `run`, a constant plan must settle beforehand.
template <class Config, class Spec>
consteval status verdict_on(const result<Spec>& resolved, constant_arrays arrays) {
  status error = resolved.error();
  if (!error) return error;
  if (constant_family<Spec>::call_of(*resolved, {}).dst.size.n == 0) {
    refuse(error, errc::invalid_problem, "input: the batch is empty");
  } else {
    constant_family<Spec>::check(*resolved, arrays, error);
  }
  return error;
}

template <class Config, const auto& Problem>
inline constexpr auto resolved_problem = resolve_constant<Config>(Problem);

// One constant problem on one instruction set.
template <class Config, const auto& Problem, constant_arrays Arrays, class Target>
struct constant_kernel {
  using operation = typename Config::operation;
  using spec_type = typename operation::spec;
  using family = constant_family<spec_type>;

  static constexpr auto schedule =
      choose_for<Config>(Target{}, family::call_of(*resolved_problem<Config, Problem>, Arrays));

  // For the compiler alone, since it refers to the packer.
  static constexpr spec_type whole_spec = [] {
    spec_type spec = *resolved_problem<Config, Problem>;
    prepare_for<scheduled<Config, schedule>>(Target{}, spec);
    return spec;
  }();

  // Without a stated alignment, g++ pads each to 32 bytes.
  alignas(typename family::constants) static constexpr
      typename family::constants constants = family::constants_of(whole_spec, Arrays);
};

// An array of a run. Only the elements' alignment is required.
struct array_argument {
  const void* first;
  index_t bytes;
  int element_bits;
};

// The first array is written, as is the workspace. Their errors have no text, which would be
// linked.
[[gnu::cold, gnu::noinline]] inline errc check_arrays(std::span<const array_argument> arrays,
                                                      byte_range workspace) {
  byte_range output{};
  for (const array_argument& each : arrays) {
    if (each.bytes == 0) continue;
    const auto address = reinterpret_cast<std::uintptr_t>(each.first);
    if (address == 0 || (address & ((each.element_bits - 1) >> 3)) != 0)
      return errc::invalid_tensor;
    const byte_range own{each.first, each.bytes};
    if (own.intersects(workspace) || own.intersects(output)) return errc::overlap;
    if (&each == arrays.data()) output = own;
  }
  return errc::ok;
}

[[gnu::cold, gnu::noinline]] inline errc check_run(std::span<const array_argument> arrays,
                                                   const context& resources,
                                                   const workspace_needs& needs,
                                                   worker_set& workers) {
  if (resources.executor.workers() < 1) return errc::invalid_context;
  const std::size_t bytes = needs.bytes(resources.executor.workers());
  if (resources.workspace.size() < bytes) return errc::short_buffer;
  take_context(resources, needs, bytes, workers);
  return check_arrays(arrays, workers.workspace);
}

// Gives a tensor its data.
[[gnu::cold, gnu::noinline]] inline array_argument fill(tensor& viewed, const tensor& form,
                                                        const void* data) {
  viewed = form;
  viewed.data = static_cast<std::byte*>(const_cast<void*>(data));
  return {data, form.bytes, form.bits};
}

}  // namespace opkiln::detail::inline OPKILN_FLAGS
