// The choice among the depthwise kernels.
#pragma once

#include <boost/mp11/algorithm.hpp>
#include <optional>

#include <ops/backend/gpu/depthwise/columns.hpp>
#include <ops/backend/gpu/depthwise/filter_gradient.hpp>
#include <ops/backend/gpu/depthwise/gather.hpp>
#include <ops/backend/gpu/depthwise/planes.hpp>
#include <ops/depthwise.hpp>

namespace opkiln::detail::OPKILN_GPU {

// The values of `Tuned` that an option allows. Negative means that it is left out.
template <index_t Fixed, int... Tuned>
using allowed = mp::mp_append<mp_list<>, mp::mp_if_c<(Fixed < 0 || Fixed == Tuned),
                                                     mp_list<mp::mp_int<Tuned>>, mp_list<>>...>;

// The lists name the instances to compile.
template <class Src, class Dst, class Heights, class StridesDown, class StridesAcross>
status run_depthwise_kernel(const conv_call& call) {
  const window_geometry g(*call.spec);
  // Only the gather adds floats in blocks.
  if (!is_code<Src> && index_t{g.down.taps} * g.across.taps > longest_plain_sum)
    return depthwise_gather<Src, Dst>::start(call, g);
  std::optional<status> done;
  if (suits_columns(call, g)) {
    mp::mp_for_each<mp::mp_product<mp_list, Heights, StridesDown>>(
        [&]<class Taps, class Stride>(mp_list<Taps, Stride>) {
          if (g.down.taps != Taps::value || g.down.stride != Stride::value) return;
          done = depthwise_columns<Src, Dst, Taps::value, Stride::value>::start(call, g);
        });
  }
  if (!done && suits_planes(g)) {
    const plane_tile tile(call.dst, g, is_code<Src> ? 1 : 4, weight_parts(*call.spec));
    // Many images of a few values each would leave their blocks idle.
    const bool fills_a_block =
        tile.planes * tile.rows * tile.columns >= 64 || call.dst.size.n < 256;
    mp::mp_for_each<StridesAcross>([&]<class Stride>(Stride) {
      if (g.across.stride != Stride::value || tile.bytes > most_shared_bytes || !fills_a_block)
        return;
      done = depthwise_planes<Src, Dst, Stride::value>::start(call, g, tile);
    });
  }
  return done ? *done : depthwise_gather<Src, Dst>::start(call, g);
}

template <class Config>
void prepare_depthwise(conv_spec& spec) {
  using src = element_of<typename Config::src>;
  using dst = element_of<typename Config::dst>;
  constexpr size2 stride = Config::operation::role == conv_role::forward ? Config::fixed.stride : 1;
  using heights = mp::mp_if<std::is_same<typename Config::src_layout, nchw>, mp_list<>,
                            allowed<Config::fixed.window.h, 3, 5, 7>>;
  spec.table_bytes = channel_table<src, dst>::bytes(spec);
  spec.filter_bytes = depthwise_filter<src>(spec, nullptr).size(spec) * 4;
  spec.pack_on_device = &pack_depthwise<src, dst>;
  spec.run =
      &run_depthwise_kernel<src, dst, heights, allowed<stride.h, 1, 2>, allowed<stride.w, 1, 2>>;
}

template <class Config>
void prepare(depthwise_op /*operation*/, conv_spec& spec) {
  prepare_depthwise<Config>(spec);
}
template <class Config>
void prepare(depthwise_backward_data_op /*operation*/, conv_spec& spec) {
  prepare_depthwise<Config>(spec);
}
template <class Config>
void prepare(depthwise_backward_filter_op /*operation*/, conv_spec& spec) {
  const conv_geometry& g = spec.geometry;
  spec.workspace.shared = bytes_of_slices(spec.filter, tap_sums::slices_for(g.output, g.window));
  spec.run_filter_gradient = &run_depthwise_filter_gradient<storage_t<typename Config::src>,
                                                            storage_t<typename Config::dst>>;
}

}  // namespace opkiln::detail::OPKILN_GPU
