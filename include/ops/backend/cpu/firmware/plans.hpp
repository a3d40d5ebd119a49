// What the compiler works out for a `firmware_plan`, and the members of each kind of it.
#pragma once

#include <array>
#include <cstddef>
#include <span>
#include <type_traits>

#include <ops/backend/cpu/firmware/arrays.hpp>
#include <ops/backend/cpu/firmware/helium_tiles.hpp>
#include <ops/backend/cpu/firmware/packing.hpp>
#include <ops/backend/cpu/firmware/rows.hpp>
#include <ops/backend/cpu/firmware/windows.hpp>
#include <ops/backend/cpu/firmware/word_tiles.hpp>
#include <ops/backend/cpu/target.hpp>

namespace opkiln::detail::inline OPKILN_FLAGS::firmware {

// These two sets run wherever they compile, so a backend that starts with one needs no other.
template <class Backend>
using first_isa = typename mp::mp_front<typename targets_of<Backend>::type>::isa;
template <class Backend>
concept microcontroller =
    mp::mp_contains<mp_list<isa::mcu, isa::helium>, first_isa<Backend>>::value;

#ifdef __ARM_FEATURE_MVE
template <class Isa>
using tiles_of = std::conditional_t<has_vectors<Isa>, helium_tiles, word_tiles>;
#else
template <class Isa>
using tiles_of = word_tiles;
#endif

template <class Config>
concept of_codes_in_nhwc =
    microcontroller<typename Config::backend> && std::is_same_v<typename Config::src, qs8> &&
    std::is_same_v<typename Config::dst, qs8> &&
    std::is_same_v<typename Config::src_layout, nhwc> &&
    std::is_same_v<typename Config::dst_layout, nhwc>;

template <class Config, const auto& Problem>
consteval bool is_plain_convolution() {
  if constexpr (std::is_same_v<typename Config::operation::spec, conv_spec>) {
    const auto& spec = resolved_problem<Config, Problem>;
    return spec && spec->role == conv_role::forward && !spec->per_position &&
           !spec->geometry.is_transposed && std::is_same_v<typename Config::weights, qs8>;
  }
  return false;
}

template <class Kernel, const auto& Problem>
concept window_problem = of_codes_in_nhwc<typename Kernel::config> &&
                         (is_plain_convolution<typename Kernel::config, Problem>() ||
                          Kernel::config::operation::kind == pooling::maximum);

template <class Config, const auto& Problem, constant_arrays Arrays>
struct constant_layer {
  using isa = first_isa<typename Config::backend>;
  using tiles = tiles_of<isa>;
  using family = constant_family<typename Config::operation::spec>;
  static constexpr const auto& resolved = resolved_problem<Config, Problem>;
  static_assert(std::is_empty_v<invalid_problem<reason(verdict_on<Config>(resolved, Arrays))>>);

  static constexpr auto spec = *resolved;
  static constexpr tensor src = family::call_of(spec, Arrays).src;
  static constexpr tensor dst = family::call_of(spec, Arrays).dst;
  static constexpr method way = method_of(spec, tile_sizes_of<isa>);
  static constexpr layer sizes =
      describe(spec, tile_sizes_of<isa>, Arrays.src_channels, Arrays.dst_channels);
  static constexpr index_t scratch = scratch_bytes(sizes, way, tile_sizes_of<isa>);
  static constexpr bool has_residual = Arrays.has_residual;
};

template <class Layer>
inline constexpr float_rounding float_rounding_of{Layer::spec.quantization, Layer::spec.activation};

// With its kernels, which a program that only packs does not compile.
template <class Layer>
inline constexpr layer runnable = [] {
  using tiles = typename Layer::tiles;
  constexpr const layer& sizes = Layer::sizes;
  layer made = sizes;
  made.run = kernel_for<tiles, Layer::way, sizes.terms, sizes.across.taps, has_whole_runs(sizes)>();
  if constexpr (Layer::way != method::maximum) {
    if constexpr (Layer::spec.quantization.rounding == rounding::tflite) {
      constexpr bool clamps = !tiles::has_vectors && (sizes.lowest > -128 || sizes.highest < 127);
      made.finish = &tiles::template finish<(sizes.lowest < sizes.dst_zero), clamps>;
      made.finish_any = &finish_each<tiles, false>;
    } else {
      require_strict_floats<Layer>();
      made.in_floats = &float_rounding_of<Layer>;
      made.finish = made.finish_any = &finish_each<tiles, true>;
    }
  }
  return made;
}();

// Layers of which each reads the one before.
template <class... Layers>
class constant_chain {
  using first = mp::mp_front<mp_list<Layers...>>;
  using last = mp::mp_back<mp_list<Layers...>>;
  static constexpr std::size_t length = sizeof...(Layers);

  static constexpr chain over(const std::array<const layer*, length>& layers) {
    index_t scratch = 0;
    ((scratch = greater(scratch, Layers::scratch)), ...);
    return chain_of(layers, first::src.size.n, first::src.bytes, last::dst.bytes, scratch);
  }
  static constexpr std::array<const layer*, length> all_sizes{&Layers::sizes...};
  static constexpr std::array<const layer*, length> all_kernels{&runnable<Layers>...};
  static constexpr chain whole = over(all_kernels);

 public:
  static consteval shape input_shape() { return first::src.size; }
  static consteval shape output_shape() { return last::dst.size; }
  static consteval std::size_t workspace_bytes(int /*workers*/ = 1) {
    return static_cast<std::size_t>(over(all_sizes).workspace_bytes);
  }
  static consteval std::size_t lead_bytes() {
    return static_cast<std::size_t>(over(all_sizes).lead);
  }

 protected:
  [[gnu::always_inline]] static status run_all(const code* src, const packed_weights* weights,
                                               const code* residual, code* dst,
                                               const context& resources) {
    if (last::has_residual && residual == nullptr) return status(errc::invalid_tensor);
    std::span<const std::byte> packed[length];
#pragma GCC unroll 16
    for (std::size_t i = 0; i < length; ++i) packed[i] = weights[i].bytes();
    return status(run_chain<typename first::tiles, length>(
        whole, {src, dst, residual, resources.workspace}, packed));
  }
};

template <class Layer>
class window_plan : public constant_chain<Layer> {
  static constexpr bool has_weights = Layer::way != method::maximum;

 public:
  using window_layer = Layer;
  static constexpr std::size_t packed_alignment = 4;

  struct plain_weights {
    const std::int8_t* filter = nullptr;
    const std::int32_t* bias = nullptr;
    const float* scales = nullptr;
  };

  static consteval std::size_t packed_bytes()
    requires has_weights
  {
    return static_cast<std::size_t>(Layer::sizes.packed_bytes) + packed_alignment - 1;
  }

  static result<packed_weights> pack(const plain_weights& given, std::span<std::byte> storage)
    requires has_weights
  {
    return pack_layer < typename Layer::isa,
           Layer::spec.quantization.rounding !=
               rounding::tflite >
                   (Layer::spec, Layer::sizes, {given.filter, given.bias, given.scales}, storage);
  }

  [[gnu::always_inline]] static status run(const code* src, const packed_weights& weights,
                                           code* dst, const context& resources = {})
    requires(has_weights && !Layer::has_residual)
  {
    return window_plan::run_all(src, &weights, nullptr, dst, resources);
  }
  [[gnu::always_inline]] static status run(const code* src, const packed_weights& weights,
                                           const code* residual, code* dst,
                                           const context& resources = {})
    requires Layer::has_residual
  {
    return window_plan::run_all(src, &weights, residual, dst, resources);
  }
  [[gnu::always_inline]] static status run(const code* src, code* dst,
                                           const context& resources = {})
    requires(!has_weights)
  {
    const packed_weights none;
    return window_plan::run_all(src, &none, nullptr, dst, resources);
  }
};

template <class Kernel, const auto& Problem>
using loops_for =
    array_loops<typename Kernel::operation, constant_spec<typename Kernel::operation, Problem>,
                tiles_of<first_isa<typename Kernel::on_backend>>>;

template <class Kernel, const auto& Problem>
concept array_problem = microcontroller<typename Kernel::on_backend> &&
                        static_cast<bool>(resolved_arrays<typename Kernel::operation, Problem>) &&
                        requires { &loops_for<Kernel, Problem>::run; };

// Inlined, since arrays at constant distances from each other leave nothing to check.
template <array_reach Output, array_reach Input>
[[gnu::always_inline]] inline bool overlaps(const std::byte* output, const std::byte* input) {
  const auto apart =
      reinterpret_cast<std::uintptr_t>(input) - reinterpret_cast<std::uintptr_t>(output);
  if (Input.bytes == 0 || (Input.may_be_output && apart == 0)) return false;
  constexpr auto before =
      static_cast<std::uintptr_t>(Output.before - Input.before + Input.bytes - 1);
  return apart + before < static_cast<std::uintptr_t>(Output.bytes + Input.bytes - 1);
}

template <array_reach Array>
[[gnu::always_inline]] inline bool is_invalid(const std::byte* first) {
  return Array.bytes != 0 &&
         (first == nullptr || reinterpret_cast<std::uintptr_t>(first) % Array.element_bytes != 0);
}

template <class Kernel, const auto& Problem,
          class Signature = typename Kernel::operation::signature>
class loops_plan;

template <class Kernel, const auto& Problem, class Output, class... Inputs>
class loops_plan<Kernel, Problem, Output(Inputs...)> {
  using loops = loops_for<Kernel, Problem>;
  static constexpr const auto& spec = constant_spec<typename Kernel::operation, Problem>;
  static constexpr auto reaches = [] {
    auto all = std::to_array(spec.arrays);
    if constexpr (requires { loops::overwrites_indices; })
      all.back().may_be_output = loops::overwrites_indices;
    return all;
  }();

 public:
  static consteval dims output_shape() { return spec.output; }
  static consteval std::size_t workspace_bytes(int /*workers*/ = 1) { return 0; }

  [[gnu::always_inline]] static status run(const storage_t<Inputs>*... inputs,
                                           storage_t<Output>* output,
                                           const context& /*resources*/ = {}) {
    if constexpr ((is_float_dtype<Output> || ... || is_float_dtype<Inputs>))
      require_strict_floats<Kernel>();
    if constexpr (reaches[0].bytes == 0) return {};
    const cell<1 + sizeof...(Inputs)> arrays{
        reinterpret_cast<std::byte*>(output),
        reinterpret_cast<std::byte*>(const_cast<storage_t<Inputs>*>(inputs))...};
    return status(check_and_run(arrays, std::index_sequence_for<Inputs...>{}));
  }

 private:
  template <std::size_t... Input>
  [[gnu::always_inline]] static errc check_and_run(const cell<1 + sizeof...(Inputs)>& arrays,
                                                   std::index_sequence<Input...> /*inputs*/) {
    if ((is_invalid<reaches[0]>(arrays[0]) || ... ||
         is_invalid<reaches[Input + 1]>(arrays[Input + 1])))
      return errc::invalid_tensor;
    if ((... || overlaps<reaches[0], reaches[Input + 1]>(arrays[0], arrays[Input + 1])))
      return errc::overlap;
    return loops::run(arrays);
  }
};

template <class... Options>
inline constexpr constant_arrays arrays_with = [] {
  constant_arrays given;
  (Options::add_to(given), ...);
  return given;
}();

template <class Kernel, const auto& Problem, class... Options>
struct plan_for {
  using type = constant_plan<Kernel, Problem, Options...>;
};
template <class Kernel, const auto& Problem, class... Options>
  requires window_problem<Kernel, Problem>
struct plan_for<Kernel, Problem, Options...> {
  using type =
      window_plan<constant_layer<typename Kernel::config, Problem, arrays_with<Options...>>>;
};
template <class Kernel, const auto& Problem>
  requires array_problem<Kernel, Problem>
struct plan_for<Kernel, Problem> {
  using type = loops_plan<Kernel, Problem>;
};

template <class... Layers>
consteval bool read_each_other() {
  const tensor inputs[]{Layers::src...};
  const tensor outputs[]{Layers::dst...};
  const bool have_residual[]{Layers::has_residual...};
  for (std::size_t i = 1; i < sizeof...(Layers); ++i) {
    if (outputs[i - 1].size != inputs[i].size || outputs[i - 1].bytes != inputs[i].bytes ||
        have_residual[i - 1])
      return false;
  }
  return true;
}

}  // namespace opkiln::detail::inline OPKILN_FLAGS::firmware
