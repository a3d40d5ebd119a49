// Checking the arguments of a convolution's `run`, and handing them to its backend.
#pragma once

#include <cstddef>

#include <ops/detail/conv/spec.hpp>
#include <ops/detail/conv/weights.hpp>
#include <ops/detail/core/overlap.hpp>

namespace opkiln::detail::inline OPKILN_FLAGS {

struct conv_views {
  const any_const_view& src;
  const any_view& dst;
  // A pointer, so that a program that gives no addends does not carry their checks.
  bool (*check_addends)(const conv_views&, conv_call&, status&) = nullptr;
  const any_const_view* full_bias = nullptr;
  const any_const_view* residual = nullptr;
};

// Every tensor but `src` has the output's layout.
inline tensor_needs needs_of(const conv_spec& spec, const char* name, dtype type,
                             const shape& size) {
  return {name, type, spec.key.layout.dst, spec.key.backend.space(), size};
}

[[gnu::noinline]] inline bool check_view(const conv_spec& spec, const char* name, dtype type,
                                         const shape& size, const any_const_view& given,
                                         tensor& viewed, status& error) {
  return check_tensor(needs_of(spec, name, type, size), given, viewed, error);
}

// A kernel set's plan calls this first. The functions below take it for granted.
[[gnu::noinline]] inline bool check_kinds(const conv_spec& spec, const conv_views& views,
                                          status& error) {
  const signature& types = spec.key.types;
  tensor_needs src = needs_of(spec, "src", types.src, spec.src_shape());
  src.order = spec.key.layout.src;
  return check_planned(spec.run != nullptr, error) && check_kind(src, views.src, error) &&
         check_kind(needs_of(spec, "dst", types.dst, spec.dst_shape()), views.dst, error);
}

// A view with a shape but no data is a mistake, not an absence.
inline bool is_present(const any_const_view& given) {
  return given.data != nullptr || given.shape != shape{};
}

constexpr bool check_takes_addends(const conv_spec& spec, status& error) {
  return spec.role == conv_role::forward ||
         refuse(error, errc::invalid_tensor, "{}: a gradient has none", "addends");
}

constexpr bool check_residual(const conv_spec& spec, status& error) {
  if (!check_takes_addends(spec, error)) return false;
  return !spec.key.types.dst.is_quantized() || !is_left_out(spec.quantization.residual.scale) ||
         refuse(error, errc::invalid_problem,
                "quantization.residual: the scale is zero, but there is a residual");
}

inline bool check_addends(const conv_views& views, conv_call& call, status& error) {
  const conv_spec& spec = *call.spec;
  const bool has_bias = is_present(*views.full_bias);
  const bool has_residual = is_present(*views.residual);
  if (!has_bias && !has_residual) return true;
  if (!(has_residual ? check_residual(spec, error) : check_takes_addends(spec, error)))
    return false;
  const dtype dst = spec.key.types.dst;
  const shape& size = spec.geometry.output;
  return (!has_bias || check_view(spec, "addends.full_bias", spec.bias_type(), size,
                                  *views.full_bias, call.full_bias, error)) &&
         (!has_residual ||
          check_view(spec, "addends.residual", dst, size, *views.residual, call.residual, error)) &&
         check_disjoint(2,
                        {{"dst", call.dst},
                         {"workspace", call.workers.workspace},
                         {"addends.full_bias", call.full_bias},
                         {"addends.residual", call.residual}},
                        error);
}

// Everything but the content of the weights, of which `weights` gives the memory.
[[gnu::noinline]] inline bool check_call(const conv_spec& spec, const conv_views& views,
                                         const checked_weights& weights, const context& resources,
                                         const workspace_needs& workspace, conv_call& call,
                                         status& error) {
  call.spec = &spec;
  return check_extents("src", spec.src_shape(), views.src, call.src, error) &&
         check_extents("dst", spec.dst_shape(), views.dst, call.dst, error) &&
         check_context(resources, workspace, call.workers, error) &&
         check_disjoint(2,
                        {{"dst", call.dst},
                         {"workspace", call.workers.workspace},
                         {"src", call.src},
                         {"weights", weights.filter},
                         {"bias", weights.bias},
                         {"scales", weights.scales}},
                        error) &&
         (views.check_addends == nullptr || views.check_addends(views, call, error));
}

[[gnu::noinline]] inline status run_packed(const conv_spec& spec, const packed_header& header,
                                           const conv_views& views, const packed_weights& packed,
                                           const context& resources) {
  checked_weights weights{};
  weights.filter = {packed.bytes().data(), packed_size(spec)};
  conv_call call{};
  if (status error; !check_planned(spec.run != nullptr, error) ||
                    !check_packed(spec, header, packed, error) ||
                    !check_call(spec, views, weights, resources, spec.workspace, call, error) ||
                    call.dst.size.n == 0) {
    return error;
  }
  call.table = packed.bytes().data() + cache_line;
  call.filter = call.table + table_area(spec);
  call.may_have_bias = !label_of(packed).on_device || label_of(packed).has_bias;
  return spec.run(call);
}

// A plain filter is packed into the workspace, after the kernel's own shared part.
constexpr workspace_needs plain_workspace(const conv_spec& spec) {
  const checked filter = spec.reads_plain_filter ? 0 : spec.filter_bytes.in_whole_cache_lines();
  return {spec.workspace.shared + table_area(spec) + filter, spec.workspace.per_worker};
}

[[gnu::noinline]] inline status run_plain(const conv_spec& spec, const conv_views& views,
                                          const any_const_filter& filter,
                                          const any_const_bias& bias, const context& resources) {
  checked_weights weights{};
  conv_call call{};
  status error;
  if (!check_weights(spec, filter, bias, weights, error) ||
      !check_call(spec, views, weights, resources, plain_workspace(spec), call, error) ||
      call.dst.size.n == 0) {
    return error;
  }
  std::byte* const area = call.workers.shared + spec.workspace.shared.value();
  if (!pack_into(spec, weights.plain, area, resources.stream, error)) return error;
  call.table = area;
  call.may_have_bias = bias.size != 0;
  call.filter = spec.reads_plain_filter ? static_cast<const std::byte*>(filter.data)
                                        : area + table_area(spec);
  error = spec.run(call);
  return error;
}

[[gnu::noinline]] inline status run_filter_gradient(const conv_spec& spec,
                                                    const any_const_view& src,
                                                    const any_const_view& dst_gradient,
                                                    const any_filter& filter,
                                                    const context& resources) {
  const signature& types = spec.key.types;
  filter_gradient_call call{};
  call.spec = &spec;
  byte_range written{};
  if (status error;
      !check_planned(spec.run_filter_gradient != nullptr, error) ||
      !check_kind("filter", filter.dtype, types.dst, filter.space, spec.key.backend.space(),
                  error) ||
      !check_filter(spec, filter, written, call.position, error) ||
      !check_view(spec, "src", types.src, spec.geometry.input, src, call.src, error) ||
      !check_view(spec, "dst_gradient", types.weights, spec.geometry.output, dst_gradient,
                  call.dst_gradient, error) ||
      !check_context(resources, spec.workspace, call.workers, error) ||
      !check_disjoint(2,
                      {{"filter", written},
                       {"workspace", call.workers.workspace},
                       {"src", call.src},
                       {"dst_gradient", call.dst_gradient}},
                      error)) {
    return error;
  }
  call.filter = filter.data;
  call.format = filter.format;
  const bool has_padding = call.position.elements() != filter_elements(filter.shape);
  if (has_padding || src.shape.n == 0) {
    if (auto zeroed = fill_bytes(spec.device, filter.data, 0, written.bytes, resources.stream);
        !zeroed) {
      return zeroed;
    }
  }
  return src.shape.n == 0 ? status{} : spec.run_filter_gradient(call);
}

}  // namespace opkiln::detail::inline OPKILN_FLAGS
