// Checking the arguments of a convolution's `run`, and handing them to its backend.
#pragma once

#include <cstddef>

#include <ops/detail/conv/spec.hpp>
#include <ops/detail/conv/weights.hpp>
#include <ops/detail/overlap.hpp>

namespace opkiln::detail {

struct conv_views {
  const any_const_view& src;
  const any_view& dst;
  const any_const_view* full_bias = nullptr;
  const any_const_view* residual = nullptr;
};

inline tensor_needs needs_of(const conv_spec& spec, const char* name, dtype type,
                             const shape& size) {
  return {name, type, spec.key.layout.src, spec.key.backend.space(), size};
}

// A view with a shape but no data is a mistake, not an absence.
inline bool is_present(const any_const_view* given) {
  return given != nullptr && (given->data != nullptr || given->shape != shape{});
}

inline status check_addends(const conv_spec& spec, const conv_views& views, conv_call& call) {
  const dtype dst = spec.key.types.dst;
  if (!is_present(views.full_bias) && !is_present(views.residual)) return {};
  if (spec.role != conv_role::forward) {
    return {errc::invalid_tensor, "addends: a gradient has no bias and no residual"};
  }
  if (is_present(views.full_bias)) {
    const tensor_needs needs = needs_of(spec, "addends.bias", spec.bias_type(), spec.dst_shape());
    if (auto valid = check_tensor(needs, *views.full_bias, call.full_bias); !valid) return valid;
  }
  if (!is_present(views.residual)) return {};
  if (dst.is_quantized() && is_left_out(spec.quantization.residual.scale)) {
    return {errc::invalid_problem,
            "quantization.residual: the scale is zero, but there is a residual"};
  }
  return check_tensor(needs_of(spec, "addends.residual", dst, spec.dst_shape()), *views.residual,
                      call.residual);
}

// Everything but the content of the weights, of which `weights` gives the memory.
[[gnu::noinline]] inline status check_call(const conv_spec& spec, const conv_views& views,
                                           const checked_weights& weights, const context& lent,
                                           const workspace_needs& workspace, conv_call& call) {
  const signature& types = spec.key.types;
  call.spec = &spec;
  if (auto valid =
          check_tensor(needs_of(spec, "src", types.src, spec.src_shape()), views.src, call.src);
      !valid) {
    return valid;
  }
  if (auto valid =
          check_tensor(needs_of(spec, "dst", types.dst, spec.dst_shape()), views.dst, call.dst);
      !valid) {
    return valid;
  }
  if (auto valid = check_addends(spec, views, call); !valid) return valid;
  if (auto valid = check_context(lent, workspace, call.crew); !valid) return valid;
  return check_disjoint(2, {{"dst", call.dst},
                            {"workspace", call.crew.workspace},
                            {"src", call.src},
                            {"addends.bias", call.full_bias},
                            {"addends.residual", call.residual},
                            {"weights", weights.filter},
                            {"bias", weights.bias},
                            {"scales", weights.scales}});
}

[[gnu::noinline]] inline status run_packed(const conv_spec& spec, const packed_header& header,
                                           const conv_views& views, const packed_weights& packed,
                                           const context& lent) {
  if (spec.run == nullptr) return empty_plan();
  if (auto valid = check_packed(spec, header, packed); !valid) return valid;
  checked_weights weights;
  weights.filter = {packed.bytes().data(), packed_size(spec)};
  conv_call call;
  if (auto valid = check_call(spec, views, weights, lent, spec.workspace, call); !valid)
    return valid;
  if (call.dst.size.n == 0) return {};
  call.table = packed.bytes().data() + cache_line;
  call.filter = call.table + table_area(spec);
  call.may_have_bias = !label_of(packed).on_device || label_of(packed).has_bias;
  return spec.run(call);
}

// A plain filter is packed into the workspace, after the kernel's own shared part.
inline workspace_needs plain_workspace(const conv_spec& spec) {
  const checked filter = spec.reads_plain_filter ? 0 : spec.filter_bytes.in_whole_cache_lines();
  return {spec.workspace.shared + table_area(spec) + filter, spec.workspace.per_worker};
}

[[gnu::noinline]] inline status run_plain(const conv_spec& spec, const conv_views& views,
                                          const any_const_filter& filter,
                                          const any_const_bias& bias, const context& lent) {
  if (spec.run == nullptr) return empty_plan();
  checked_weights weights;
  if (auto valid = check_weights(spec, filter, bias, weights); !valid) return valid;
  conv_call call;
  if (auto valid = check_call(spec, views, weights, lent, plain_workspace(spec), call); !valid) {
    return valid;
  }
  if (call.dst.size.n == 0) return {};
  std::byte* const area = call.crew.shared + spec.workspace.shared.value();
  if (auto packed = pack_into(spec, weights.plain, area, lent.stream); !packed) return packed;
  call.table = area;
  call.may_have_bias = bias.size != 0;
  call.filter = spec.reads_plain_filter ? static_cast<const std::byte*>(filter.data)
                                        : area + table_area(spec);
  return spec.run(call);
}

[[gnu::noinline]] inline status run_filter_gradient(const conv_spec& spec,
                                                    const any_const_view& src,
                                                    const any_const_view& dst_gradient,
                                                    const any_filter& filter, const context& lent) {
  if (spec.run_filter_gradient == nullptr) return empty_plan();
  const signature& types = spec.key.types;
  filter_gradient_call call;
  call.spec = &spec;
  byte_range written;
  if (auto valid = check_filter(spec, filter, types.dst, written); !valid) return valid;
  if (auto valid =
          check_tensor(needs_of(spec, "src", types.src, spec.geometry.input), src, call.src);
      !valid) {
    return valid;
  }
  const tensor_needs needs = needs_of(spec, "dst_gradient", types.weights, spec.geometry.output);
  if (auto valid = check_tensor(needs, dst_gradient, call.dst_gradient); !valid) return valid;
  if (auto valid = check_context(lent, spec.workspace, call.crew); !valid) return valid;
  if (auto apart = check_disjoint(2, {{"filter", written},
                                      {"workspace", call.crew.workspace},
                                      {"src", call.src},
                                      {"dst_gradient", call.dst_gradient}});
      !apart) {
    return apart;
  }
  call.filter = filter.data;
  call.format = filter.format;
  call.position = {filter.shape, filter.format};
  const bool has_padding = call.position.elements() != filter_elements(filter.shape);
  if (has_padding || src.shape.n == 0) {
    if (auto zeroed = fill_bytes(spec.device, filter.data, 0, written.bytes, lent.stream);
        !zeroed) {
      return zeroed;
    }
  }
  return src.shape.n == 0 ? status{} : spec.run_filter_gradient(call);
}

}  // namespace opkiln::detail
