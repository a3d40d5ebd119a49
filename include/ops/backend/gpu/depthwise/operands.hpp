// What the three forward kernels of depthwise all work on.
#pragma once

#include <ops/backend/gpu/conv/finisher.hpp>
#include <ops/backend/gpu/depthwise/weights.hpp>

namespace opkiln::detail::OPKILN_GPU {

template <class Src, class Dst, class Epilogue>
struct depthwise_operands : window_geometry {
  device_tensor<const Src> src;
  signed_codes codes;
  depthwise_filter<Src> filter;
  finisher<Src, Dst, Epilogue> finish;
  index_t padded_channels;
  divider fan_out;  // The outputs that read one input channel.

  depthwise_operands(const conv_call& call, const window_geometry& g)
      : window_geometry(g),
        src(call.src),
        codes(input_codes(*call.spec)),
        filter(*call.spec, call.filter),
        finish(call),
        padded_channels(call.dst.padded_channels()),
        fan_out(g.group_outputs) {}
};

}  // namespace opkiln::detail::OPKILN_GPU
