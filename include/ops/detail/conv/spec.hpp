// The one validated description that depthwise, conv1x1, local and their gradients share, and
// the calls that a backend receives.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include <ops/activation.hpp>
#include <ops/detail/device.hpp>
#include <ops/detail/integer.hpp>
#include <ops/detail/schedule.hpp>
#include <ops/detail/tensor.hpp>
#include <ops/filter.hpp>
#include <ops/kernel_key.hpp>
#include <ops/quantization.hpp>

namespace opkiln::detail {

enum class conv_role : std::uint8_t { forward, backward_data, backward_filter };

// Always that of the forward operator.
struct conv_geometry {
  shape input;
  shape output;
  size2 window;
  size2 stride;
  size2 dilation;
  padding pad;
  index_t groups = 1;
  bool flip = false;

  [[nodiscard]] index_t group_inputs() const { return input.c / groups; }
  [[nodiscard]] index_t group_outputs() const { return output.c / groups; }
  [[nodiscard]] index_t taps() const { return window.h * window.w; }
};

// A validated filter and bias, as the user gave them.
struct plain_weights {
  const void* filter = nullptr;
  filter_indexer position;
  const void* bias = nullptr;     // Or null.
  const float* scales = nullptr;  // On the host. Or null, for the one scale in the spec.
};

struct conv_call;
struct filter_gradient_call;

struct conv_spec {
  const char* name = "";
  conv_role role = conv_role::forward;
  kernel_key key;
  conv_geometry geometry;
  filter_shape filter;
  bool per_position = false;  // The local layer.
  opkiln::activation activation;
  opkiln::quantization quantization;  // Zero for tensors that are not quantized; has a rounding.
  status (*check_scales)(const conv_spec&, std::span<const float>) = nullptr;  // If quantized.

  // The backend fills in the rest. Packed weights are a table of per-channel values, then the
  // filter.
  const char* isa = "none";
  checked table_bytes;
  checked filter_bytes;
  bool reads_plain_filter = false;  // Then `pack` makes the table alone.
  workspace_needs workspace;
  // Both areas are zeroed beforehand.
  void (*pack)(const conv_spec&, const plain_weights&, std::byte* table,
               std::byte* filter) = nullptr;
  // GPU backends give these two in place of `pack`, and nothing is zeroed for them.
  const device_runtime* device = nullptr;
  status (*pack_on_device)(const conv_spec&, const plain_weights&, std::byte* table,
                           std::byte* filter, stream_ref) = nullptr;
  status (*run)(const conv_call&) = nullptr;
  status (*run_filter_gradient)(const filter_gradient_call&) = nullptr;

  // What the operator reads and writes: a data gradient runs from the output to the input.
  [[nodiscard]] const shape& src_shape() const {
    return role == conv_role::backward_data ? geometry.output : geometry.input;
  }
  [[nodiscard]] const shape& dst_shape() const {
    return role == conv_role::backward_data ? geometry.input : geometry.output;
  }
  [[nodiscard]] dtype bias_type() const {
    return key.types.dst.is_quantized() ? qs32{} : key.types.dst;
  }
  // The scale of a channel's integer sum.
  [[nodiscard]] float sum_scale(const float* channel_scales, index_t channel) const {
    return quantization.src.scale *
           (channel_scales != nullptr ? channel_scales[channel] : quantization.filter.scale);
  }
};

// A forward operator or a data gradient, on a batch that is not empty.
struct conv_call {
  const conv_spec* spec = nullptr;
  tensor src;
  tensor dst;
  tensor full_bias;  // These two may be absent.
  tensor residual;
  const std::byte* table = nullptr;
  const std::byte* filter = nullptr;
  bool may_have_bias = true;
  workers crew;
};

// A filter gradient, on a batch that is not empty.
struct filter_gradient_call {
  const conv_spec* spec = nullptr;
  tensor src;
  tensor dst_gradient;
  void* filter = nullptr;
  filter_format format{};
  filter_indexer position;
  workers crew;
};

}  // namespace opkiln::detail
