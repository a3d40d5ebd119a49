// Packing and running a constant problem of one or more convolutions on a GPU. The host cannot read
// packed weights there, so it knows them by their label.
#pragma once

#include <array>
#include <cstddef>
#include <cstring>
#include <span>

#include <ops/detail/conv/constant.hpp>

namespace opkiln::detail::inline OPKILN_FLAGS {

template <class Spec, std::size_t Stages>
struct device_conv_constants : conv_constants<Spec, Stages> {
  packed_header header{};
};

template <class Spec, std::size_t Stages>
constexpr device_conv_constants<Spec, Stages> with_header(conv_constants<Spec, Stages> known,
                                                          const Spec& whole) {
  known.spec = whole;  // With its way to check scales.
  return {known, header_of_stages(constant_family<Spec>::stages_of(whole))};
}

template <class Spec, std::size_t Stages>
result<packed_weights> pack_on_device(const device_conv_constants<Spec, Stages>& known,
                                      const stage_arrays* given, std::span<std::byte> storage,
                                      stream_ref stream) {
  const std::span<const conv_spec> stages = constant_family<Spec>::stages_of(known.spec);
  std::byte* const first = align_to_cache_line(storage.data());
  const byte_range area{first, known.packed_bytes()};
  status error(std::ssize(storage) < first - storage.data() + area.bytes ? errc::short_buffer
                                                                         : errc::ok);
  for (std::size_t i = 0; error && i < stages.size(); ++i) {
    error = status(check_stage_arrays(stages[i], packing_of(stages[i]), given[i], area));
    const index_t scales = given[i].scales == nullptr ? 0 : stages[i].filter.outputs;
    if (error && stages[i].check_scales != nullptr)
      stages[i].check_scales(stages[i], {given[i].scales, static_cast<std::size_t>(scales)}, error);
  }
  for (std::size_t i = 0; error && i < stages.size(); ++i) {
    const conv_spec& stage = stages[i];
    const packed_place& place = known.places[Stages - stages.size() + i];
    const auto& [filter, bias, scales] = given[i];
    error = stage.pack_on_device(stage, {filter, plain_order(stage), bias, scales},
                                 first + place.table, first + place.filter, stream);
    if (error && stage.reads_plain_filter) {
      error = copy_bytes(stage.device, first + place.filter, filter, packing_of(stage).filter_bytes,
                         stream);
    }
  }
  if (!error) return error;
  return packed_weights({first, static_cast<std::size_t>(area.bytes)},
                        {known.header, true, given[0].bias != nullptr});
}

template <class Spec, std::size_t Stages>
status run_on_device(const device_conv_constants<Spec, Stages>& known, const void* src,
                     const packed_weights& weights, const void* const* residual, void* dst,
                     const context& resources) {
  const device_label& label = label_of(weights);
  const std::byte* const packed = weights.bytes().data();
  if (!label.on_device || std::memcmp(&label.header, &known.header, sizeof known.header) != 0)
    return status(errc::wrong_weights);
  conv_call call{};
  const errc fault =
      check_constant_run(known, src, weights.bytes(), residual, dst, resources, call);
  if (fault != errc::ok) return status(fault);
  std::array<stage_memory, Stages> memory{};
  for (std::size_t i = 0; i < Stages; ++i)
    memory[i] = {packed + known.places[i].table, packed + known.places[i].filter};
  if constexpr (Stages > 1) {
    return known.spec.run_on_device(known.spec, call, memory);
  } else {
    call.spec = &known.spec;
    call.table = memory[0].table;
    call.filter = memory[0].filter;
    call.may_have_bias = label.has_bias;
    return known.spec.run(call);
  }
}

}  // namespace opkiln::detail::inline OPKILN_FLAGS
