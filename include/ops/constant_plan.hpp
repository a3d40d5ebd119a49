// The plan of a problem that is a constant. The compiler validates it and chooses its schedule, so
// a program gets only the tiles that run: no planner, no message, and a packer only if it packs.
#pragma once

#include <array>
#include <boost/mp11/algorithm.hpp>
#include <cstddef>
#include <span>
#include <type_traits>

#include <ops/detail/conv/constant.hpp>
#include <ops/detail/conv/device_constant.hpp>
#include <ops/detail/core/device_constant.hpp>
#include <ops/detail/weightless/constant.hpp>

namespace opkiln {

/// In a convolution's `constant_plan`: each run adds a tensor of the output's shape.
struct with_residual {
  static constexpr void add_to(detail::constant_arrays& arrays) { arrays.has_residual = true; }
};

/// In a convolution's `constant_plan`: the input and the output are slices of tensors that have so
/// many channels, or 0 for no slice. A residual has the output's strides.
template <index_t Input, index_t Output>
struct channel_slices {
  static constexpr void add_to(detail::constant_arrays& arrays) {
    arrays.src_channels = Input;
    arrays.dst_channels = Output;
  }
};

/// `Problem` is a `constexpr` variable at namespace scope, or a static one. Arrays are plain
/// pointers to tensors without gaps, in the kernel's dtypes and layouts. An error leaves the output
/// untouched. For all operators but the filter and bias gradients. On a GPU, the file must include
/// the backend.
template <class Kernel, const typename Kernel::problem& Problem, class... Options>
class constant_plan {
  using config = typename Kernel::config;
  using spec = typename config::operation::spec;
  using family = detail::constant_family<spec>;
  using targets = typename detail::targets_of<typename config::backend>::type;
  using src_element = storage_t<const typename config::src>;
  using dst_element = storage_t<typename config::dst>;

  static constexpr auto arrays = [] {
    detail::constant_arrays given;
    (Options::add_to(given), ...);
    return given;
  }();
  static constexpr bool has_residual = arrays.has_residual;
  static constexpr bool has_weights = !std::is_base_of_v<detail::weightless_spec, spec>;
  static constexpr bool has_other = !has_weights && config::key.types.weights != dtype{};
  static constexpr const auto& resolved = detail::resolved_problem<config, Problem>;
  static constexpr status verdict = detail::verdict_on<config>(resolved, arrays);

  static constexpr bool is_on_device = config::backend::info.space == memory::device;

  static_assert(is_on_device || !std::is_void_v<targets>,
                "opkiln: a constant_plan needs a backend whose header is included");
  static_assert(std::is_empty_v<detail::invalid_problem<detail::reason(verdict)>>);

  template <class Target>
  using kernel_on = detail::constant_kernel<config, Problem, arrays, Target>;

  static constexpr spec given() { return *resolved; }
  static constexpr auto device_constants() {
    const spec whole = detail::pruned<config, &given>();
    if constexpr (has_weights) {
      return detail::with_header(family::constants_of(whole, arrays), whole);
    } else {
      return family::constants_of(whole, arrays);
    }
  }
  OPKILN_BY_FLAGS static const auto& on_device() {
    static constexpr auto known = device_constants();
    return known;
  }

 public:
  /// One stage's weights. The filter is in OIHW, or in the local layer's format.
  struct plain_weights {
    const storage_t<typename config::weights>* filter = nullptr;
    const storage_t<bias_dtype<typename config::dst>>* bias = nullptr;  ///< May be null.
    const float* scales = nullptr;  ///< One per channel, if the problem has none for the filter.
  };

  static consteval shape input_shape() { return family::call_of(*resolved, {}).src.size; }
  static consteval shape output_shape() { return family::call_of(*resolved, {}).dst.size; }

  /// These two hold for each of the kernel's instruction sets, and for any alignment.
  static consteval std::size_t workspace_bytes(int workers = 1) {
    return most([=](const auto& known) {
      if constexpr (has_weights) {
        return known.workspace.bytes(workers);
      } else {
        return known.spec.workspace.bytes(workers);
      }
    });
  }
  static consteval std::size_t packed_bytes()
    requires has_weights
  {
    return most([](const auto& known) { return known.packed_bytes() + detail::cache_line - 1; });
  }

  /// Copies weights into `storage`, in the form that the kernel reads. A fused convolution takes
  /// those of each stage, in order. On a GPU all but the scales are in its memory.
  OPKILN_BY_FLAGS static result<packed_weights> pack(const plain_weights& only,
                                                     std::span<std::byte> storage,
                                                     stream_ref stream = {})
    requires std::is_same_v<spec, detail::conv_spec>
  {
    return pack_stages<1>(&only, storage, stream);
  }
  template <std::size_t Stages>
  OPKILN_BY_FLAGS static result<packed_weights> pack(const plain_weights (&stages)[Stages],
                                                     std::span<std::byte> storage,
                                                     stream_ref stream = {})
    requires std::is_same_v<spec, detail::fused_spec>
  {
    static_assert(Stages == resolved->used().size(), "opkiln: give weights for each stage");
    return pack_stages<Stages>(stages, storage, stream);
  }

  /// Runs a convolution.
  OPKILN_BY_FLAGS static status run(src_element* src, const packed_weights& weights,
                                    dst_element* dst, const context& resources = {})
    requires(has_weights && !has_residual)
  {
    return run_convolution(src, weights, nullptr, dst, resources);
  }
  OPKILN_BY_FLAGS static status run(src_element* src, const packed_weights& weights,
                                    const dst_element* residual, dst_element* dst,
                                    const context& resources = {})
    requires has_residual
  {
    const void* const added = residual;
    return run_convolution(src, weights, &added, dst, resources);
  }

  /// Runs an operator without weights: of one input, or of two.
  OPKILN_BY_FLAGS static status run(src_element* src, dst_element* dst,
                                    const context& resources = {})
    requires(!has_weights && !has_other)
  {
    return run_weightless(src, nullptr, dst, resources);
  }
  OPKILN_BY_FLAGS static status run(src_element* src, src_element* other, dst_element* dst,
                                    const context& resources = {})
    requires has_other
  {
    return run_weightless(src, other, dst, resources);
  }

 private:
  template <class Measure>
  static consteval std::size_t most(const Measure& measure) {
    if constexpr (is_on_device) {
      return static_cast<std::size_t>(measure(device_constants()));
    } else {
      return [&]<class... Targets>(mp_list<Targets...>) {
        std::size_t bytes = 0;
        for (const auto each :
             {std::size_t{0}, static_cast<std::size_t>(measure(kernel_on<Targets>::constants))...})
          bytes = each > bytes ? each : bytes;
        return bytes;
      }(targets{});
    }
  }

  template <class Result = status, class Targets = targets, class Act>
  [[gnu::always_inline]] static Result on_best(const Act& act) {
    if constexpr (boost::mp11::mp_empty<Targets>::value) {
      return status(errc::unsupported_cpu);
    } else {
      using best = boost::mp11::mp_front<Targets>;
      if (best::available()) return act(kernel_on<best>{});
      return on_best<Result, boost::mp11::mp_rest<Targets>>(act);
    }
  }

  OPKILN_BY_FLAGS static status run_convolution(src_element* src, const packed_weights& weights,
                                                const void* const* residual, dst_element* dst,
                                                const context& resources) {
    static_assert(
        !requires { typename config::backend::only_packs; },
        "opkiln: a plan on packer_for cannot run");
    if constexpr (is_on_device) {
      return detail::run_on_device(on_device(), src, weights, residual, dst, resources);
    } else {
      return on_best([&]<class On>(On) {
        return status(
            detail::cold_call(&detail::run_constant_convolution<spec, On::constants.places.size()>)(
                On::constants, src, weights.bytes(), residual, dst, resources));
      });
    }
  }

  OPKILN_BY_FLAGS static status run_weightless(src_element* src, src_element* other,
                                               dst_element* dst, const context& resources) {
    if constexpr (is_on_device) {
      return detail::run_constant<has_other, status>(on_device().spec, on_device().forms, src,
                                                     other, dst, resources);
    } else {
      return on_best([&]<class On>(On) {
        return status(detail::cold_call(&detail::run_constant<has_other>)(
            On::constants.spec, On::constants.forms, src, other, dst, resources));
      });
    }
  }

  template <std::size_t Stages>
  OPKILN_BY_FLAGS static result<packed_weights> pack_stages(const plain_weights* stages,
                                                            std::span<std::byte> storage,
                                                            [[maybe_unused]] stream_ref stream) {
    detail::stage_arrays plain[Stages];
    for (std::size_t i = 0; i < Stages; ++i)
      plain[i] = {stages[i].filter, stages[i].bias, stages[i].scales};
    if constexpr (is_on_device) {
      return detail::pack_on_device(on_device(), plain, storage, stream);
    } else {
      return on_best<result<packed_weights>>([&]<class On>(On) {
        return detail::cold_call(&detail::pack_constant<Stages>)(
            family::stages_of(On::constants.spec).data(), &On::constants.places.back() + 1 - Stages,
            detail::packings<On>, plain, storage);
      });
    }
  }
};

}  // namespace opkiln
