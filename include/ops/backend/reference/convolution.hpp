// The convolutions and their gradients as plain loops. All are one grouped
// convolution; only the local layer's weights depend on the output position.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include <ops/backend/reference/epilogue.hpp>
#include <ops/conv1x1.hpp>
#include <ops/conv2d.hpp>
#include <ops/conv_transpose.hpp>
#include <ops/depthwise.hpp>
#include <ops/fully_connected.hpp>
#include <ops/local.hpp>

namespace opkiln::detail::inline OPKILN_FLAGS::oracle {

// One weight: of output channel `o`, and input channel `i` of its group, at an output position.
struct tap {
  index_t o;
  index_t i;
  index_t fy;
  index_t fx;
  index_t oy;
  index_t ox;
};

inline index_t position_of(const conv_spec& spec, const filter_indexer& position, const tap& at) {
  if (!spec.per_position) return position(at.o, at.i, at.fy, at.fx);
  const conv_geometry& g = spec.geometry;
  const index_t place = (((at.o / g.group_outputs() * g.output.h) + at.oy) * g.output.w) + at.ox;
  const index_t row =
      (((((place * g.group_inputs()) + at.i) * g.window.h) + at.fy) * g.window.w) + at.fx;
  return (row * g.group_outputs()) + (at.o % g.group_outputs());
}

// How far from the corner of its window a tap reads.
inline size2 reach(const conv_geometry& g, index_t fy, index_t fx) {
  return {(g.flip ? g.window.h - 1 - fy : fy) * g.dilation.h,
          (g.flip ? g.window.w - 1 - fx : fx) * g.dilation.w};
}

// The input element that a tap reads, or false in the padding.
inline bool find_input(const conv_geometry& g, const tap& at, index_t n, shape& input) {
  const size2 offset = reach(g, at.fy, at.fx);
  const index_t channel = (at.o / g.group_outputs() * g.group_inputs()) + at.i;
  if (g.is_transposed) {
    const size2 corner{at.oy + g.pad.top - offset.h, at.ox + g.pad.left - offset.w};
    if (corner.h % g.stride.h != 0 || corner.w % g.stride.w != 0) return false;
    input = {n, channel, corner.h / g.stride.h, corner.w / g.stride.w};
  } else {
    input = {n, channel, (at.oy * g.stride.h) - g.pad.top + offset.h,
             (at.ox * g.stride.w) - g.pad.left + offset.w};
  }
  return input.h >= 0 && input.h < g.input.h && input.w >= 0 && input.w < g.input.w;
}

// Floats are summed in double, which makes this the more exact side of every comparison.
// Integers are summed modulo 2^32.
template <class Src, class Weights, class Dst>
struct convolution {
  using src_element = storage_t<Src>;
  using weight = storage_t<Weights>;
  using dst_element = storage_t<Dst>;
  using bias_element = storage_t<bias_dtype<Dst>>;
  static constexpr bool is_float = dtype(Src{}).is_float();
  using sum = std::conditional_t<is_float, double, std::uint32_t>;

  // The packed table has one of these per output channel. The packed filter is in oihw order.
  struct channel {
    bias_element bias;
    float filter_scale;
  };

  static sum product(const conv_spec& spec, src_element a, weight b) {
    if constexpr (is_float) {
      return static_cast<double>(static_cast<float>(a)) * static_cast<float>(b);
    } else {
      return static_cast<sum>((a - spec.quantization.src.zero_point) *
                              (b - spec.quantization.filter.zero_point));
    }
  }

  static void pack(const conv_spec& spec, const plain_weights& given, std::byte* table,
                   std::byte* filter) {
    for (index_t c = 0; c < spec.dst_shape().c; ++c) {
      channel& packed = reinterpret_cast<channel*>(table)[c];
      if (given.bias != nullptr) packed.bias = static_cast<const bias_element*>(given.bias)[c];
      packed.filter_scale = spec.filter_scale(given.scales, c);
    }
    if (spec.reads_plain_filter) return;
    const filter_shape& size = spec.filter;
    auto* next = reinterpret_cast<weight*>(filter);
    for_each_element({size.outputs, size.inputs, size.h, size.w}, [&](const shape& at) {
      *next++ = static_cast<const weight*>(given.filter)[given.position(at.n, at.c, at.h, at.w)];
    });
  }

  static sum forward_sum(const conv_call& call, const shape& out) {
    const conv_spec& spec = *call.spec;
    const conv_geometry& g = spec.geometry;
    const filter_indexer position(spec.filter, filter_format::oihw);
    sum total = 0;
    for_each_element({1, g.group_inputs(), g.window.h, g.window.w}, [&](const shape& within) {
      const tap at{out.c, within.c, within.h, within.w, out.h, out.w};
      if (shape in; find_input(g, at, out.n, in)) {
        total +=
            product(spec, element_of<src_element>(call.src, in),
                    reinterpret_cast<const weight*>(call.filter)[position_of(spec, position, at)]);
      }
    });
    return total;
  }

  // The sum over every tap that reads the input element `in`.
  static sum backward_sum(const conv_call& call, const shape& in) {
    const conv_spec& spec = *call.spec;
    const conv_geometry& g = spec.geometry;
    const filter_indexer position(spec.filter, filter_format::oihw);
    const index_t first_output = in.c / g.group_inputs() * g.group_outputs();
    sum total = 0;
    for_each_element({1, g.group_outputs(), g.window.h, g.window.w}, [&](const shape& within) {
      const size2 offset = reach(g, within.h, within.w);
      const index_t top = in.h + g.pad.top - offset.h;
      const index_t left = in.w + g.pad.left - offset.w;
      if (top < 0 || left < 0 || top % g.stride.h != 0 || left % g.stride.w != 0) return;
      const tap at{first_output + within.c, in.c % g.group_inputs(), within.h, within.w,
                   top / g.stride.h,        left / g.stride.w};
      if (at.oy >= g.output.h || at.ox >= g.output.w) return;
      total +=
          product(spec, element_of<src_element>(call.src, {in.n, at.o, at.oy, at.ox}),
                  reinterpret_cast<const weight*>(call.filter)[position_of(spec, position, at)]);
    });
    return total;
  }

  static dst_element finish(const conv_call& call, sum total, const shape& out) {
    const conv_spec& spec = *call.spec;
    const channel& own = reinterpret_cast<const channel*>(call.table)[out.c];
    const bool has_residual = call.residual.data != nullptr;
    const bias_element full_bias = call.full_bias.data != nullptr
                                       ? element_of<bias_element>(call.full_bias, out)
                                       : bias_element{};
    const dst_element residual =
        has_residual ? element_of<dst_element>(call.residual, out) : dst_element{};

    if constexpr (dtype(Dst{}).is_float()) {
      double v = is_float ? static_cast<double>(total)
                          : static_cast<std::int32_t>(total) *
                                static_cast<double>(
                                    rounded_product(spec.quantization.src.scale, own.filter_scale));
      v = v + static_cast<float>(own.bias) + static_cast<float>(full_bias) +
          static_cast<float>(residual);
      auto finished = static_cast<float>(v);
      if (spec.epilogue == nullptr)
        return static_cast<dst_element>(activate(spec.activation, finished));
      spec.epilogue(&finished, 1);
      return static_cast<dst_element>(finished);
    } else {
      total += static_cast<sum>(own.bias) + static_cast<sum>(full_bias);
      if constexpr (dtype(Dst{}).is_quantized()) {
        const std::int32_t code = +residual;
        return static_cast<dst_element>(requantize(spec, static_cast<std::int32_t>(total),
                                                   own.filter_scale,
                                                   has_residual ? &code : nullptr));
      } else {
        const auto wrapped = static_cast<dst_element>(total + static_cast<sum>(residual));
        return spec.activation == relu::value && wrapped < 0 ? dst_element{} : wrapped;
      }
    }
  }

  static status run(const conv_call& call) {
    const conv_spec& spec = *call.spec;
    shape padded = call.dst.size;
    padded.c = call.dst.padded_channels();
    for_each_element(padded, [&](const shape& at) {
      auto& out = element_of<dst_element>(call.dst, at);
      if (at.c < call.dst.size.c) {
        const bool forward = spec.role == conv_role::forward;
        out = finish(call, forward ? forward_sum(call, at) : backward_sum(call, at), at);
      } else {
        out = static_cast<dst_element>(static_cast<float>(spec.quantization.dst.zero_point));
      }
    });
    return {};
  }

  static status run_filter_gradient(const filter_gradient_call& call) {
    const conv_spec& spec = *call.spec;
    const conv_geometry& g = spec.geometry;
    const filter_shape& size = spec.filter;
    // A local weight is used at one position, any other at all of them.
    const shape places{1, 1, size.positions.h, size.positions.w};
    const shape uses = spec.per_position ? shape{g.output.n, 1, 1, 1}
                                         : shape{g.output.n, 1, g.output.h, g.output.w};
    for_each_element({size.outputs, size.inputs, size.h, size.w}, [&](const shape& w) {
      for_each_element(places, [&](const shape& place) {
        double total = 0;
        for_each_element(uses, [&](const shape& use) {
          const tap at{w.n, w.c, w.h, w.w, place.h + use.h, place.w + use.w};
          if (shape in; find_input(g, at, use.n, in)) {
            total += product(spec, element_of<src_element>(call.src, in),
                             element_of<weight>(call.dst_gradient, {use.n, at.o, at.oy, at.ox}));
          }
        });
        const index_t index =
            position_of(spec, call.position, {w.n, w.c, w.h, w.w, place.h, place.w});
        static_cast<dst_element*>(call.filter)[index] =
            static_cast<dst_element>(static_cast<float>(total));
      });
    });
    return {};
  }
};

template <class Operator, class Config>
  requires std::is_same_v<typename Operator::spec, conv_spec>
constexpr void prepare(target /*isa*/, Operator /*operator*/, Config /*kernel*/, conv_spec& spec) {
  using loops = convolution<typename Config::src, typename Config::weights, typename Config::dst>;
  if constexpr (Operator::role == conv_role::backward_filter) {
    spec.run_filter_gradient = &loops::run_filter_gradient;
  } else {
    spec.table_bytes = checked(spec.dst_shape().c) * sizeof(typename loops::channel);
    spec.filter_bytes = checked(static_cast<index_t>(filter_elements(spec.filter))) *
                        sizeof(typename loops::weight);
    spec.reads_plain_filter = spec.per_position;
    spec.pack = &loops::pack;
    spec.run = &loops::run;
  }
}

template <class Epilogue>
constexpr epilogue_loop loop_of(target /*isa*/, Epilogue /*option*/) {
  return [](float* sums, index_t count) {
    for (index_t i = 0; i < count; ++i) sums[i] = Epilogue::of(sums[i]);
  };
}

}  // namespace opkiln::detail::inline OPKILN_FLAGS::oracle
