// A plan in a C caller's memory, and running each kind of plan from there.
#pragma once

#include <ops/c/types.h>

#include <cstddef>
#include <new>
#include <span>
#include <type_traits>
#include <utility>

#include <ops/detail/c/arguments.hpp>
#include <ops/kernel_set.hpp>

namespace opkiln::detail::inline OPKILN_FLAGS {

// An `opkiln_plan` holds a pointer to one of these, and then the plan itself.
struct c_methods {
  void (*describe)(const opkiln_plan&, int workers, opkiln_description&);
  result<packed_weights> (*pack)(const opkiln_plan&, const opkiln_weights*, std::span<std::byte>,
                                 stream_ref);
  status (*run)(const opkiln_plan&, const opkiln_arguments&, const context&, dlpack_reader);

  static const c_methods* of(const opkiln_plan* plan) {
    return plan == nullptr ? nullptr : static_cast<const c_methods*>(plan->opaque[0]);
  }
};

// Objects that C code holds as opaque words, and may copy.
template <class Object, std::size_t Words>
void keep_in(std::span<void*, Words> words, const Object& object) {
  static_assert(sizeof(Object) <= Words * sizeof(void*) && alignof(Object) <= alignof(void*) &&
                std::is_trivially_copyable_v<Object>);
  new (static_cast<void*>(words.data())) Object(object);
}
template <class Object>
const Object& kept_in(void* const* words) {
  return *std::launder(reinterpret_cast<const Object*>(words));
}

inline opkiln_shape to_c(const shape& size) { return {size.n, size.c, size.h, size.w}; }

template <class Plan>
concept has_weights = requires(Plan plan) { plan.packed_bytes(); };
template <class Plan>
concept has_filter = requires(Plan plan) { plan.filter_shape(); };
template <class Plan>
concept has_output = requires(Plan plan) { plan.output_shape(); };

template <class Operator, class Plan = typename Operator::template plan<erased_arguments>>
class c_plan {
 public:
  static void keep(const Plan& plan, opkiln_plan& memory) {
    static constexpr c_methods methods{&describe, &pack, &run};
    memory.opaque[0] = const_cast<c_methods*>(&methods);
    keep_in(std::span(memory.opaque).template subspan<1>(), plan);
  }

 private:
  static const Plan& kept(const opkiln_plan& memory) { return kept_in<Plan>(&memory.opaque[1]); }

  static void describe(const opkiln_plan& memory, int workers, opkiln_description& facts) {
    const Plan& plan = kept(memory);
    facts = {};
    facts.struct_size = sizeof facts;
    facts.input = facts.output = to_c(plan.input_shape());
    facts.workspace_bytes = facts.plain_workspace_bytes = plan.workspace_bytes(workers);
    facts.instruction_set = plan.instruction_set();
    if constexpr (has_output<Plan>) facts.output = to_c(plan.output_shape());
    if constexpr (has_filter<Plan>) facts.filter_size = filter_elements(plan.filter_shape());
    if constexpr (requires { plan.filter_shapes(); }) {
      const auto [expand, depthwise, project] = plan.filter_shapes();
      facts.filter_size =
          filter_elements(expand) + filter_elements(depthwise) + filter_elements(project);
    }
    if constexpr (has_weights<Plan>) {
      facts.packed_bytes = plan.packed_bytes();
      facts.plain_workspace_bytes = plan.plain_workspace_bytes(workers);
    }
  }

  static result<packed_weights> pack(const opkiln_plan& memory, const opkiln_weights* given,
                                     std::span<std::byte> storage,
                                     [[maybe_unused]] stream_ref stream) {
    if constexpr (has_weights<Plan>) {
      const Plan& plan = kept(memory);
      status error;
      return with_c_weights<result<packed_weights>>(
          plan, given, error,
          [&](const auto&... weights) { return plan.pack(weights..., storage, stream); });
    } else {
      return status{errc::invalid_problem, "weights: {} has none to pack", {Operator::name}};
    }
  }

  static status run(const opkiln_plan& memory, const opkiln_arguments& arguments,
                    const context& resources, dlpack_reader read_dlpack) {
    const Plan& plan = kept(memory);
    const auto& [types, order, where] = plan.key();
    status error;
    c_arguments given(arguments, plan.key(), device_of(plan), read_dlpack, error);
    if constexpr (has_weights<Plan>) {
      return convolve(plan, given, resources, error);
    } else if constexpr (has_filter<Plan>) {
      const auto src = given.take("src", given.src, types.src, order.src, plan.input_shape());
      const auto dst = given.take("dst_gradient", given.dst_gradient, types.weights, order.src,
                                  plan.output_shape());
      const auto [data, size, number] = std::exchange(given.gradient, {});
      const auto format = enum_from_c<filter_format>(number);
      if (!given.all_taken() ||
          !check_filter_size("gradient.size", size, plan.filter_shape(), format, error)) {
        return error;
      }
      return plan.run(src, dst, {data, types.dst, plan.filter_shape(), format, {}, where.space()},
                      resources);
    } else if constexpr (has_output<Plan>) {
      const auto src = given.take("src", given.src, types.src, order.src, plan.input_shape());
      const auto dst = given.take("dst", given.dst, types.dst, order.dst, plan.output_shape());
      if constexpr (requires { plan.other_shape(); }) {
        const auto other =
            given.take("other", given.other, types.weights, order.src, plan.other_shape());
        return given.all_taken() ? plan.run(src, other, dst, resources) : error;
      } else {
        return given.all_taken() ? plan.run(src, dst, resources) : error;
      }
    } else {
      const auto dst =
          given.take("dst_gradient", given.dst_gradient, types.src, order.src, plan.input_shape());
      const opkiln_gradient bias = std::exchange(given.gradient, {});
      return given.all_taken() ? plan.run(dst, {bias.data, types.dst, bias.size}, resources)
                               : error;
    }
  }

  static status convolve(const Plan& plan, c_arguments& given, const context& resources,
                         status& error) {
    constexpr bool backward = Operator::role == decltype(Operator::role)::backward_data;
    const auto& [types, order, where] = plan.key();
    const shape& read = backward ? plan.output_shape() : plan.input_shape();
    const shape& written = backward ? plan.input_shape() : plan.output_shape();
    const auto src = given.take("src", given.src, types.src, order.src, read);
    const auto dst = given.take("dst", given.dst, types.dst, order.dst, written);
    const typename Plan::addends added{
        given.take_optional("full_bias", given.full_bias, bias_dtype_of(types.dst), written),
        given.take_optional("residual", given.residual, types.dst, written)};
    if (const opkiln_packed* const packed = std::exchange(given.packed, nullptr)) {
      if (!given.all_taken()) return error;
      return plan.run(src, kept_in<packed_weights>(packed->opaque), added, dst, resources);
    }
    const opkiln_weights* const plain = std::exchange(given.weights, nullptr);
    if (!given.all_taken()) return error;
    return with_c_weights<status>(plan, plain, error, [&](const auto&... weights) {
      return plan.run(src, weights..., added, dst, resources);
    });
  }
};

}  // namespace opkiln::detail::inline OPKILN_FLAGS
