// Packing and running a constant problem of a convolution, or of several that are fused.
#pragma once

#include <array>
#include <cstddef>
#include <cstring>
#include <span>

#include <ops/detail/conv/weights.hpp>
#include <ops/detail/core/constant.hpp>
#include <ops/detail/fused/run.hpp>

namespace opkiln::detail::inline OPKILN_FLAGS {

// One stage's filter in OIHW, or in the local layer's format.
struct stage_arrays {
  const void* filter;
  const void* bias;
  const float* scales;
};

// What a run must know of a stage's packed weights.
struct packed_place {
  packed_header header;
  index_t table;  // These three count from the start of all stages' weights.
  index_t filter;
  index_t end;
};

template <class Spec, std::size_t Stages>
struct conv_constants {
  Spec spec{};
  tensor src{};
  tensor dst{};
  workspace_needs workspace{};
  std::array<packed_place, Stages> places{};

  [[nodiscard]] constexpr index_t packed_bytes() const { return places.back().end; }

  constexpr void place(std::size_t number, conv_spec& stage) {
    const index_t start = number == 0 ? 0 : places[number - 1].end;
    const index_t table = start + cache_line;
    places[number] = {header_of(stage), table, table + table_area(stage),
                      start + packed_area(stage)};
    stage.pack = nullptr;
    stage.check_scales = nullptr;
  }
};

constexpr filter_indexer plain_order(const conv_spec& stage) {
  return {stage.filter, stage.per_position ? filter_format::local : filter_format::oihw};
}

// Some channels of a tensor that has `whole` of them, and no gaps.
constexpr tensor sliced_tensor(const shape& size, index_t whole, dtype type, layout order) {
  tensor slice = dense_tensor({size.n, greater(size.c, whole), size.h, size.w}, type, order);
  if (whole <= size.c) return slice;
  slice.size = size;
  slice.settle_unused_steps();
  const index_t last =
      slice.offset(size.n - 1, slice.padded_channels() - 1, size.h - 1, size.w - 1);
  slice.bytes = (last + 1) * slice.bits / 8;
  return slice;
}

constexpr conv_call constant_call(const conv_spec& first, const conv_spec& last,
                                  constant_arrays arrays) {
  const auto& [types, order, where] = last.key;
  const tensor dst = sliced_tensor(last.dst_shape(), arrays.dst_channels, types.dst, order.dst);
  return {.spec = &last,
          .src = sliced_tensor(first.src_shape(), arrays.src_channels, types.src, order.src),
          .dst = dst,
          .residual = arrays.has_residual ? dst : tensor{}};
}

constexpr bool check_slice(const char* name, const tensor& dense, index_t whole, status& error) {
  return whole == 0 || (whole >= dense.size.c && dense.bits >= 8) ||
         refuse(error, errc::invalid_problem,
                "channel_slices: the {} has {} channels of {} bits, and is no slice of {}", name,
                dense.size.c, dense.bits, whole);
}

constexpr bool check_constant_call(const conv_call& dense, constant_arrays arrays, status& error) {
  if (dense.spec->role == conv_role::backward_filter)
    return refuse(error, errc::invalid_problem, "a filter gradient has no constant plan");
  return (!arrays.has_residual || check_residual(*dense.spec, error)) &&
         check_slice("input", dense.src, arrays.src_channels, error) &&
         check_slice("output", dense.dst, arrays.dst_channels, error);
}

template <>
struct constant_family<conv_spec> {
  using constants = conv_constants<conv_spec, 1>;

  static constexpr std::span<const conv_spec> stages_of(const conv_spec& spec) {
    return {&spec, 1};
  }
  static constexpr conv_call call_of(const conv_spec& spec, constant_arrays arrays) {
    return constant_call(spec, spec, arrays);
  }
  static constexpr bool check(const conv_spec& spec, constant_arrays arrays, status& error) {
    return check_constant_call(call_of(spec, {}), arrays, error);
  }
  static constexpr constants constants_of(const conv_spec& spec, constant_arrays arrays) {
    const conv_call call = call_of(spec, arrays);
    constants made{spec, call.src, call.dst, spec.workspace};
    made.place(0, made.spec);
    return made;
  }
  static errc launch(const conv_spec& spec, conv_call& call,
                     const std::array<stage_memory, 1>& at) {
    call.spec = &spec;
    call.table = at[0].table;
    call.filter = at[0].filter;
    return spec.run(call).code();
  }
};

template <>
struct constant_family<fused_spec> {
  using constants = conv_constants<fused_spec, most_stages>;

  static constexpr std::span<const conv_spec> stages_of(const fused_spec& spec) {
    return spec.used();
  }
  static constexpr fused_call call_of(const fused_spec& spec, constant_arrays arrays) {
    return {constant_call(spec.used().front(), spec.last(), arrays), &spec};
  }
  static constexpr bool check(const fused_spec& spec, constant_arrays arrays, status& error) {
    return check_constant_call(call_of(spec, {}), arrays, error);
  }
  static constexpr constants constants_of(const fused_spec& spec, constant_arrays arrays) {
    const fused_call call = call_of(spec, arrays);
    constants made{spec, call.src, call.dst, workspace_of(spec, false)};
    for (std::size_t i = spec.first_stage; i < most_stages; ++i) made.place(i, made.spec.stages[i]);
    return made;
  }
  static errc launch(const fused_spec& spec, conv_call& call, const stages_memory& at) {
    strip_job::launch(spec, call, at);
    return errc::ok;
  }
};

// What packing needs of a stage besides what a run does.
struct stage_packing {
  decltype(conv_spec::pack) pack;
  decltype(conv_spec::check_scales) check_scales;
  filter_indexer order;
  index_t filter_bytes;  // These three are of the plain arrays.
  index_t bias_bytes;
  index_t scale_bytes;
  int filter_bits;
  int bias_bits;
};

constexpr stage_packing packing_of(const conv_spec& stage) {
  const filter_indexer order = plain_order(stage);
  const int filter_bits = stage.key.types.weights.bits();
  const int bias_bits = bias_dtype_of(stage.key.types.dst).bits();
  return {stage.pack,
          stage.check_scales,
          order,
          static_cast<index_t>(order.elements()) * filter_bits / 8,
          stage.filter.outputs * bias_bits / 8,
          stage.filter.outputs * 4,
          filter_bits,
          bias_bits};
}

template <class Kernel>
alignas(stage_packing) inline constexpr auto packings = [] {
  constexpr std::size_t count = Kernel::family::stages_of(Kernel::whole_spec).size();
  std::array<stage_packing, count> all{};
  for (std::size_t i = 0; i < count; ++i)
    all[i] = packing_of(Kernel::family::stages_of(Kernel::whole_spec)[i]);
  return all;
}();

[[gnu::always_inline]] inline errc check_stage_arrays(const conv_spec& stage,
                                                      const stage_packing& packing,
                                                      const stage_arrays& given, byte_range area) {
  if (given.bias != nullptr && stage.role != conv_role::forward) return errc::invalid_tensor;
  const array_argument arrays[]{
      {area.first, area.bytes, 8},
      {given.filter, packing.filter_bytes, packing.filter_bits},
      {given.bias, given.bias == nullptr ? 0 : packing.bias_bytes, packing.bias_bits},
      {given.scales, given.scales == nullptr ? 0 : packing.scale_bytes, 32}};
  return check_arrays(arrays, {});
}

// Scales are data, so only they are validated here with a message. `places` are of `stages`.
template <std::size_t Stages>
[[gnu::cold, gnu::noinline]] result<packed_weights> pack_constant(
    const conv_spec* stages, const packed_place* places,
    const std::array<stage_packing, Stages>& packing, const stage_arrays* given,
    std::span<std::byte> storage) {
  const index_t bytes = places[Stages - 1].end;
  std::byte* const first = align_to_cache_line(storage.data());
  status error(std::ssize(storage) < first - storage.data() + bytes ? errc::short_buffer
                                                                    : errc::ok);
  for (std::size_t i = 0; error && i < Stages; ++i) {
    error = status(check_stage_arrays(stages[i], packing[i], given[i], {first, bytes}));
    const index_t scales = given[i].scales == nullptr ? 0 : stages[i].filter.outputs;
    if (error && packing[i].check_scales != nullptr)
      packing[i].check_scales(stages[i], {given[i].scales, static_cast<std::size_t>(scales)},
                              error);
  }
  if (!error) return error;

  std::memset(first, 0, static_cast<std::size_t>(bytes));
  for (std::size_t i = 0; i < Stages; ++i) {
    const auto& [filter, bias, scales] = given[i];
    std::byte* const table = first + places[i].table;
    std::byte* const packed_filter = first + places[i].filter;
    std::memcpy(table - cache_line, &places[i].header, sizeof(packed_header));
    packing[i].pack(stages[i], {filter, packing[i].order, bias, scales}, table, packed_filter);
    if (stages[i].reads_plain_filter)
      std::memcpy(packed_filter, filter, static_cast<std::size_t>(packing[i].filter_bytes));
  }
  return packed_weights({first, static_cast<std::size_t>(bytes)});
}

// Gives the call its tensors and its workers.
template <class Spec, std::size_t Stages>
[[gnu::always_inline]] inline errc check_constant_run(const conv_constants<Spec, Stages>& known,
                                                      const void* src,
                                                      std::span<const std::byte> packed,
                                                      const void* const* residual, void* dst,
                                                      const context& resources, conv_call& call) {
  if (packed.size() < static_cast<std::size_t>(known.packed_bytes())) return errc::wrong_weights;
  const array_argument arrays[]{
      fill(call.dst, known.dst, dst),
      fill(call.src, known.src, src),
      residual == nullptr ? array_argument{} : fill(call.residual, known.dst, *residual),
      {packed.data(), known.packed_bytes(), 32}};
  return check_run(arrays, resources, known.workspace, call.workers);
}

// Compiled for size: it only checks and calls.
template <class Spec, std::size_t Stages>
[[gnu::cold, gnu::noinline]] errc run_constant_convolution(
    const conv_constants<Spec, Stages>& known, const void* src, std::span<const std::byte> packed,
    const void* const* residual, void* dst, const context& resources) {
  conv_call call{};
  const errc fault = check_constant_run(known, src, packed, residual, dst, resources, call);
  if (fault != errc::ok) return fault;
  std::array<stage_memory, Stages> memory{};
  for (std::size_t i = 0; i < Stages; ++i) {
    const auto& [header, table, filter, end] = known.places[i];
    if (table == 0) continue;  // There is no such stage.
    if (std::memcmp(packed.data() + table - cache_line, &header, sizeof header) != 0)
      return errc::wrong_weights;
    memory[i] = {packed.data() + table, packed.data() + filter};
  }
  return constant_family<Spec>::launch(known.spec, call, memory);
}

}  // namespace opkiln::detail::inline OPKILN_FLAGS
