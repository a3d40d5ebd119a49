// A transposed convolution as one plain convolution for each place of an output modulo the stride.
// Each has some of the taps, and packed weights of its own, so no product is spent on a zero.
#pragma once

#include <cstddef>
#include <type_traits>

#include <ops/backend/gpu/conv2d/library.hpp>
#include <ops/backend/gpu/conv2d/windows.hpp>

namespace opkiln::detail::OPKILN_GPU {

// Along one axis: the outputs that are `residue` past a multiple of the stride, before the padding
// is cut off. Packed weights then do not depend on the padding.
struct axis_phase {
  tap_list taps;
  index_t first_output;
  index_t outputs;
  index_t pad;
  int dilation;

  constexpr axis_phase(const conv_geometry& g, bool vertical, index_t residue) {
    const auto own = [&](const auto& both) { return vertical ? both.h : both.w; };
    const index_t stride = own(g.stride);
    const index_t cut = vertical ? g.pad.top : g.pad.left;
    const index_t period = stride / common_divisor(stride, own(g.dilation));
    index_t tap = 0;
    while (tap < period && (residue - (tap * own(g.dilation))) % stride != 0) ++tap;
    const index_t count = tap == period ? 0 : greater(ceil_divide(own(g.window) - tap, period), 0);
    const index_t last = tap + ((count - 1) * period);
    taps = {static_cast<int>(last), static_cast<int>(-period), static_cast<int>(count)};
    first_output = (((residue - cut) % stride) + stride) % stride;
    outputs = greater(ceil_divide(own(g.output) - first_output, stride), 0);
    pad = ((last * own(g.dilation)) - first_output - cut) / stride;
    dilation = static_cast<int>(period * own(g.dilation) / stride);
  }

  [[nodiscard]] window_axis window(index_t inputs) const {
    return {inputs, outputs, taps.count, 1, dilation, pad};
  }
};

struct phase {
  axis_phase down;
  axis_phase across;
  index_t table_at;  // In bytes.
  index_t filter_at;

  [[nodiscard]] constexpr tap_grid taps() const { return {down.taps, across.taps}; }
  [[nodiscard]] constexpr index_t pixels() const { return down.outputs * across.outputs; }

  // Its pixels of a tensor that has the output's shape.
  [[nodiscard]] tensor part_of(tensor whole, size2 stride) const {
    if (whole.data == nullptr) return whole;
    whole.data += whole.offset(0, 0, down.first_output, across.first_output) * whole.bits / 8;
    whole.size.h = down.outputs;
    whole.size.w = across.outputs;
    whole.step.row *= stride.h;
    whole.step.pixel *= stride.w;
    return whole;
  }
};

// Stops where `visit` gives false. Gives the bytes of the filters until then.
template <class Src, class Dst, class Visit>
constexpr checked for_each_phase(const conv_spec& spec, const Visit& visit) {
  const conv_geometry& g = spec.geometry;
  checked filter_bytes;
  for (index_t i = 0; i < g.stride.h * g.stride.w; ++i) {
    const phase own{{g, true, i / g.stride.w},
                    {g, false, i % g.stride.w},
                    (channel_table<Src, Dst>::bytes(spec) * i).value(),
                    filter_bytes.value()};
    if (!visit(own)) break;
    filter_bytes = filter_bytes + filter_rows<Src>(spec, own.taps().size()).bytes(spec);
  }
  return filter_bytes;
}

template <class Src, class Dst>
status pack_phases(const conv_spec& spec, const plain_weights& given, std::byte* table,
                   std::byte* packed, stream_ref stream) {
  status done;
  for_each_phase<Src, Dst>(spec, [&](const phase& own) {
    done = pack_rows<Src, Dst>(spec, given, own.taps(), table + own.table_at,
                               packed + own.filter_at, stream);
    return static_cast<bool>(done);
  });
  return done;
}

template <class Src, class Dst, class Epilogue, class Library, unsigned Kernels>
status run_phases(const conv_call& whole) {
  const conv_spec& spec = *whole.spec;
  status done;
  for_each_phase<Src, Dst>(spec, [&](const phase& own) {
    if (own.pixels() == 0) return true;
    conv_call call = whole;
    for (tensor* each : {&call.dst, &call.full_bias, &call.residual})
      *each = own.part_of(*each, spec.geometry.stride);
    call.table += own.table_at;
    call.filter += own.filter_at;
    window_geometry g(spec);
    g.down = own.down.window(call.src.size.h);
    g.across = own.across.window(call.src.size.w);
    const pixel_axis pixels(g, {});
    result<bool> queued = false;
    if constexpr (!std::is_void_v<Library>) {
      if (call.workers.cublas != nullptr)
        queued = windows_by_library<Library, Src, Epilogue>(call, pixels);
    }
    done = !queued || *queued
               ? queued.error()
               : start_convolution<window_product, Src, Dst, Epilogue, Kernels>(call, pixels);
    return static_cast<bool>(done);
  });
  return done;
}

}  // namespace opkiln::detail::OPKILN_GPU
