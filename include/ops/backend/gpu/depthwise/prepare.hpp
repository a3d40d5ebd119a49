// The choice among the depthwise kernels.
#pragma once

#include <boost/mp11/algorithm.hpp>
#include <optional>
#include <type_traits>

#include <ops/backend/gpu/depthwise/columns.hpp>
#include <ops/backend/gpu/depthwise/filter_gradient.hpp>
#include <ops/backend/gpu/depthwise/gather.hpp>
#include <ops/backend/gpu/depthwise/planes.hpp>
#include <ops/depthwise.hpp>

namespace opkiln::detail::OPKILN_GPU {

// A schedule has a bit for each value of each of the kernels' parameters. The gather needs none:
// only it takes arrays at any address.
constexpr unsigned height_bit(index_t taps) {
  return taps == 3 ? 1 : taps == 5 ? 2 : taps == 7 ? 4 : 0;
}
constexpr unsigned stride_down_bit(index_t stride) { return stride <= 2 ? 4U << stride : 0; }
constexpr unsigned stride_across_bit(index_t stride) { return stride <= 2 ? 16U << stride : 0; }
inline constexpr unsigned quad_columns = 128;
inline constexpr unsigned vector_columns = 256;

template <unsigned Kernels, unsigned (*Bit)(index_t), int... Values>
using among = mp::mp_append<mp_list<>, mp::mp_if_c<(Kernels & Bit(Values)) != 0,
                                                   mp_list<mp::mp_int<Values>>, mp_list<>>...>;

// Halves and bytes that fill 16 bytes at each pixel of both tensors.
template <class Src, class Dst>
constexpr bool has_vectors(layout order) {
  return sizeof(Src) < 4 && sizeof(Src) == sizeof(Dst) &&
         (order.is_channels_last() || order.block() >= per_vector<Src>);
}

template <class Src, class Dst, class Epilogue, unsigned Kernels>
std::optional<status> start_columns(const conv_call& call, const window_geometry& g) {
  std::optional<status> done;
  mp::mp_for_each<mp::mp_product<mp_list, among<Kernels, &height_bit, 3, 5, 7>,
                                 among<Kernels, &stride_down_bit, 1, 2>>>(
      [&]<class Taps, class Stride>(mp_list<Taps, Stride>) {
        if (g.down.taps != Taps::value || g.down.stride != Stride::value) return;
        if constexpr ((Kernels & vector_columns) != 0) {
          using kernel =
              depthwise_columns<Src, Dst, Epilogue, Taps::value, Stride::value, per_word<Src>>;
          if (aligned_channels(call.src, per_vector<Src>) == per_vector<Src> &&
              finisher<Src, Dst, Epilogue>(call).takes_vectors(call, aligned_channels)) {
            done = kernel::start(call, g);
          }
        }
        if constexpr ((Kernels & quad_columns) != 0) {
          using kernel = depthwise_columns<Src, Dst, Epilogue, Taps::value, Stride::value, 1>;
          if (!done) done = kernel::start(call, g);
        }
      });
  return done;
}

template <class Src, class Dst, class Epilogue, unsigned Kernels>
status run_depthwise_kernel(const conv_call& call) {
  const window_geometry g(*call.spec);
  // Only the gather adds floats in blocks.
  const bool is_short = is_code<Src> || index_t{g.down.taps} * g.across.taps <= longest_plain_sum;
  std::optional<status> done;
  if (is_short && suits_columns(call, g))
    done = start_columns<Src, Dst, Epilogue, Kernels>(call, g);
  if (is_short && !done && suits_planes(g)) {
    const plane_tile tile(call.dst, g, is_code<Src> ? 1 : 4, weight_parts(*call.spec));
    // Many images of a few values each would leave their blocks idle.
    const bool fills_a_block =
        tile.planes * tile.rows * tile.columns >= 64 || call.dst.size.n < 256;
    mp::mp_for_each<among<Kernels, &stride_across_bit, 1, 2>>([&]<class Stride>(Stride) {
      if (g.across.stride != Stride::value || tile.bytes > most_shared_bytes || !fills_a_block)
        return;
      done = depthwise_planes<Src, Dst, Epilogue, Stride::value>::start(call, g, tile);
    });
  }
  return done ? *done : depthwise_gather<Src, Dst, Epilogue>::start(call, g);
}

// Those that the kernel's type allows.
template <class Config>
constexpr unsigned possible_depthwise_kernels() {
  constexpr size2 stride = Config::operation::role == conv_role::forward ? Config::fixed.stride : 1;
  constexpr layout order = typename Config::src_layout{};
  const auto allowed = [](index_t fixed, auto bit, unsigned all) {
    return fixed < 0 ? all : bit(fixed);
  };
  const unsigned planes =
      allowed(stride.w, stride_across_bit, stride_across_bit(1) | stride_across_bit(2));
  if (std::is_same_v<typename Config::src_layout, nchw>) return planes;
  const bool is_wide =
      has_vectors<element_of<typename Config::src>, element_of<typename Config::dst>>(order);
  return planes | quad_columns | (is_wide ? vector_columns : 0) |
         allowed(Config::fixed.window.h, height_bit,
                 height_bit(3) | height_bit(5) | height_bit(7)) |
         allowed(stride.h, stride_down_bit, stride_down_bit(1) | stride_down_bit(2));
}

// For tensors without gaps, at addresses that are multiples of 16.
template <class Config>
constexpr unsigned choose_depthwise(const conv_spec& spec) {
  using src = element_of<typename Config::src>;
  const conv_geometry& g = spec.geometry;
  const layout order = spec.key.layout.src;
  if (spec.role != conv_role::forward && g.stride != 1) return 0;
  const bool has_quads = order.is_channels_last() ? g.input.c % 4 == 0 : order.block() > 1;
  if (!has_quads || g.group_outputs() > 1 || g.dilation.h > 1 || height_bit(g.window.h) == 0 ||
      stride_down_bit(g.stride.h) == 0) {
    return g.dilation.w == 1 ? stride_across_bit(g.stride.w) : 0;
  }
  const bool is_wide = has_vectors<src, element_of<typename Config::dst>>(order) &&
                       g.input.c % greater(per_vector<src>, order.block()) == 0 &&
                       (!is_code<src> || has_simple_function(spec));
  return height_bit(g.window.h) | stride_down_bit(g.stride.h) |
         (is_wide ? vector_columns : quad_columns);
}

template <class Config>
constexpr void describe_depthwise_weights(conv_spec& spec) {
  using src = element_of<typename Config::src>;
  using dst = element_of<typename Config::dst>;
  spec.table_bytes = channel_table<src, dst>::bytes(spec);
  spec.filter_bytes = depthwise_filter<src>(spec).size(spec) * 4;
  spec.pack_on_device = &pack_depthwise<src, dst>;
}

template <class Operator>
concept channelwise =
    std::is_same_v<Operator, depthwise_op> || std::is_same_v<Operator, depthwise_backward_data_op>;

template <class Config, channelwise Operator>
constexpr unsigned choose(Operator /*operation*/, const conv_spec& spec) {
  return choose_depthwise<Config>(spec);
}
template <class Config, channelwise Operator>
constexpr void prepare(Operator /*operation*/, conv_spec& spec) {
  describe_depthwise_weights<Config>(spec);
  spec.run = &run_depthwise_kernel < element_of<typename Config::src>,
  element_of<typename Config::dst>, typename Config::epilogue_option,
  kernels_of<Config> & possible_depthwise_kernels<Config>() > ;
}
template <class Config>
void prepare(depthwise_backward_filter_op /*operation*/, conv_spec& spec) {
  const conv_geometry& g = spec.geometry;
  spec.workspace.shared = bytes_of_slices(spec.filter, tap_sums::slices_for(g.output, g.window));
  spec.run_filter_gradient = &run_depthwise_filter_gradient<storage_t<typename Config::src>,
                                                            storage_t<typename Config::dst>>;
}

}  // namespace opkiln::detail::OPKILN_GPU
