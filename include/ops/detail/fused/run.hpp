// Checking the arguments of a fused plan's `pack` and `run`. Its packed weights are those of its
// stages, one after the other.
#pragma once

#include <array>
#include <cstddef>
#include <span>

#include <ops/detail/conv/run.hpp>
#include <ops/detail/fused/strips.hpp>

namespace opkiln::detail {

struct stage_operands {
  any_const_filter filter;
  any_const_bias bias;
};
using fused_operands = std::array<stage_operands, most_stages>;

inline namespace OPKILN_FLAGS {

constexpr index_t packed_area(const conv_spec& stage) {
  return round_up(packed_size(stage), cache_line);
}
constexpr index_t plain_area(const conv_spec& stage) {
  return (plain_workspace(stage).shared.value() - stage.workspace.shared.value());
}

constexpr index_t packed_size(const fused_spec& spec) {
  index_t bytes = 0;
  for (const conv_spec& stage : spec.used()) bytes += packed_area(stage);
  return bytes;
}

constexpr workspace_needs workspace_of(const fused_spec& spec, bool packs) {
  workspace_needs needs = spec.stage_workspace;
  if (spec.last().key.backend.space() == memory::host)
    needs = {0, spec.strip_rows == 0 ? 0 : scratch_of(spec)};
  for (const conv_spec& stage : spec.used())
    needs.shared = needs.shared + (packs ? plain_area(stage) : 0);
  return needs;
}

// On a GPU one label stands for the headers of all stages.
constexpr packed_header header_of_stages(std::span<const conv_spec> stages) {
  packed_header all{};
  for (const conv_spec& stage : stages) {
    const packed_header own = header_of(stage);
    all = {(31 * all.kernel) + own.kernel, own.isa, (31 * all.filter) + own.filter,
           (31 * all.codes) + own.codes};
  }
  return all;
}

inline status launch_stages(const fused_spec& spec, const conv_call& call,
                            const stages_memory& memory) {
  if (spec.run_on_device != nullptr) return spec.run_on_device(spec, call, memory);
  strip_job::launch(spec, call, memory);
  return {};
}

// No stage's weights may lie in `written`.
[[gnu::noinline]] inline bool check_operands(const fused_spec& spec, const fused_operands& given,
                                             const operand& written,
                                             std::array<checked_weights, most_stages>& weights,
                                             status& error) {
  if (!spec.expands() && (given[0].filter.data != nullptr || given[0].bias.size != 0))
    return refuse(error, errc::invalid_tensor, "expand: {} has no such stage", "separable");
  for (std::size_t i = spec.first_stage; i < most_stages; ++i) {
    const auto& [filter, bias] = given[i];
    if (!check_kinds(spec.stages[i], filter, bias, error) ||
        !check_weights(spec.stages[i], filter, bias, weights[i], error) ||
        !check_disjoint(1,
                        {written,
                         {"filter", weights[i].filter},
                         {"bias", weights[i].bias},
                         {"scales", weights[i].scales}},
                        error)) {
      return false;
    }
  }
  return true;
}

[[gnu::cold, gnu::noinline]] inline result<packed_weights> pack_stages(const fused_spec& spec,
                                                                       const fused_operands& given,
                                                                       std::span<std::byte> storage,
                                                                       stream_ref stream) {
  const index_t size = packed_size(spec);
  std::byte* const first = align_to_cache_line(storage.data());
  std::array<checked_weights, most_stages> weights{};
  status error;
  if (!check_planned(spec.strip_rows != 0, error) || !check_storage(storage, size, error) ||
      !check_operands(spec, given, {"storage", byte_range{first, size}}, weights, error)) {
    return error;
  }
  std::span<std::byte> rest = storage.subspan(static_cast<std::size_t>(first - storage.data()));
  for (std::size_t i = spec.first_stage; i < most_stages; ++i) {
    const conv_spec& stage = spec.stages[i];
    // It is aligned, so the slack that `pack_weights` asks for goes unused.
    const std::span<std::byte> own(rest.data(), packed_size(stage) + cache_line - 1);
    const auto packed =
        pack_weights(stage, header_of(stage), given[i].filter, given[i].bias, own, stream);
    if (!packed) return packed;
    rest = rest.subspan(static_cast<std::size_t>(packed_area(stage)));
  }
  const std::span<const std::byte> bytes(first, static_cast<std::size_t>(size));
  if (spec.last().device == nullptr) return packed_weights(bytes);
  return packed_weights(bytes, {header_of_stages(spec.used()), true, true});
}

// `outer` becomes the last stage with the first one's input, which is how the tensors are checked.
inline bool check_fused_call(const fused_spec& spec, const conv_views& views, byte_range packed,
                             const context& resources, conv_spec& outer, conv_call& call,
                             status& error) {
  outer = spec.last();
  outer.geometry.input = spec.stages[spec.first_stage].geometry.input;
  checked_weights weights{};
  weights.filter = packed;
  return check_kinds(outer, views, error) &&
         check_call(outer, views, weights, resources, workspace_of(spec, packed.first == nullptr),
                    call, error);
}

[[gnu::noinline]] inline status run_fused(const fused_spec& spec, const conv_views& views,
                                          const packed_weights& packed, const context& resources) {
  stages_memory memory{};
  std::span<const std::byte> rest = packed.bytes();
  status error;
  if (!check_planned(spec.strip_rows != 0, error)) return error;
  for (std::size_t i = spec.first_stage; i < most_stages; ++i) {
    const conv_spec& stage = spec.stages[i];
    const packed_header header =
        stage.device != nullptr ? header_of_stages(spec.used()) : header_of(stage);
    if (!check_packed(stage, header, packed_weights(rest, label_of(packed)), error)) return error;
    memory[i] = {rest.data() + cache_line, rest.data() + cache_line + table_area(stage)};
    rest = rest.subspan(static_cast<std::size_t>(lesser(packed_area(stage), std::ssize(rest))));
  }
  conv_spec outer{};
  conv_call call{};
  const byte_range bytes{packed.bytes().data(), packed_size(spec)};
  if (check_fused_call(spec, views, bytes, resources, outer, call, error) && call.dst.size.n > 0)
    error = launch_stages(spec, call, memory);
  return error;
}

[[gnu::noinline]] inline status run_fused(const fused_spec& spec, const conv_views& views,
                                          const fused_operands& given, const context& resources) {
  std::array<checked_weights, most_stages> weights{};
  conv_spec outer{};
  conv_call call{};
  status error;
  if (!check_fused_call(spec, views, {}, resources, outer, call, error) ||
      !check_operands(spec, given, {"dst", call.dst}, weights, error) ||
      !check_operands(spec, given, {"workspace", call.workers.workspace}, weights, error) ||
      call.dst.size.n == 0) {
    return error;
  }
  stages_memory memory{};
  std::byte* area = call.workers.shared + workspace_of(spec, false).shared.value();
  for (std::size_t i = spec.first_stage; i < most_stages; ++i) {
    const conv_spec& stage = spec.stages[i];
    if (!pack_into(stage, weights[i].plain, area, resources.stream, error)) return error;
    memory[i] = {area, stage.reads_plain_filter
                           ? static_cast<const std::byte*>(given[i].filter.data)
                           : area + table_area(stage)};
    area += plain_area(stage);
  }
  error = launch_stages(spec, call, memory);
  return error;
}

}  // namespace OPKILN_FLAGS
}  // namespace opkiln::detail
