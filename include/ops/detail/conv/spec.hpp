// The one validated description that depthwise, conv1x1, local and their gradients share, and
// the calls that a backend receives.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include <ops/activation.hpp>
#include <ops/detail/core/device.hpp>
#include <ops/detail/core/integer.hpp>
#include <ops/detail/core/tasks.hpp>
#include <ops/detail/core/tensor.hpp>
#include <ops/filter.hpp>
#include <ops/kernel_key.hpp>
#include <ops/quantization.hpp>
#include <ops/weights.hpp>

namespace opkiln::detail {

enum class conv_role : std::uint8_t { forward, backward_data, backward_filter };

// Always that of the forward operator.
struct conv_geometry {
  shape input{};
  shape output{};
  size2 window;
  size2 stride;
  size2 dilation;
  padding pad;
  index_t groups = 1;
  bool flip = false;
  bool is_transposed = false;  // Then windows lie in the output.

  OPKILN_BY_FLAGS [[nodiscard]] constexpr index_t group_inputs() const { return input.c / groups; }
  OPKILN_BY_FLAGS [[nodiscard]] constexpr index_t group_outputs() const {
    return output.c / groups;
  }
  OPKILN_BY_FLAGS [[nodiscard]] constexpr index_t taps() const { return window.h * window.w; }
};

// A validated filter and bias, as the user gave them.
struct plain_weights {
  const void* filter = nullptr;
  filter_indexer position;
  const void* bias = nullptr;     // Or null.
  const float* scales = nullptr;  // On the host. Or null, for the one scale in the spec.
};

// Applies the function of an `epilogue` option to finished sums, in place.
using epilogue_loop = void (*)(float* sums, index_t count);
// The activation of a kernel with that option. Validation refuses it in a problem.
inline constexpr activation::kind epilogue_kind{128};

struct conv_call;
struct filter_gradient_call;

struct conv_spec {
  const char* name = "";
  conv_role role = conv_role::forward;
  kernel_key key{};
  conv_geometry geometry{};
  filter_shape filter{};
  bool per_position = false;  // The local layer.
  opkiln::activation activation{};
  opkiln::quantization quantization{};  // Zero for tensors that are not quantized; has a rounding.
  bool (*check_scales)(const conv_spec&, std::span<const float>,
                       status&) = nullptr;  // If quantized.
  std::int32_t lowest_code = 0;             // With tflite rounding, the activation.
  std::int32_t highest_code = 0;

  // The backend fills in the rest. Packed weights are a table of per-channel values, then the
  // filter.
  const char* isa = "none";
  checked table_bytes;
  checked filter_bytes;
  bool reads_plain_filter = false;       // Then `pack` makes the table alone.
  bool is_compact = false;               // The kernel is that for -Os, which packs in its own way.
  bool multiplies_signed_codes = false;  // Else the CPU makes its 8-bit inputs unsigned.
  std::uint8_t winograd_tile = 0;        // If the packed weights are transformed for one.
  workspace_needs workspace{};
  // Both areas are zeroed beforehand.
  void (*pack)(const conv_spec&, const plain_weights&, std::byte* table,
               std::byte* filter) = nullptr;
  // GPU backends give these two in place of `pack`, and nothing is zeroed for them.
  const device_runtime* device = nullptr;
  status (*pack_on_device)(const conv_spec&, const plain_weights&, std::byte* table,
                           std::byte* filter, stream_ref) = nullptr;
  epilogue_loop epilogue = nullptr;
  status (*run)(const conv_call&) = nullptr;
  status (*run_filter_gradient)(const filter_gradient_call&) = nullptr;

  // What the operator reads and writes: a data gradient runs from the output to the input.
  OPKILN_BY_FLAGS [[nodiscard]] constexpr const shape& src_shape() const {
    return role == conv_role::backward_data ? geometry.output : geometry.input;
  }
  OPKILN_BY_FLAGS [[nodiscard]] constexpr const shape& dst_shape() const {
    return role == conv_role::backward_data ? geometry.input : geometry.output;
  }
  OPKILN_BY_FLAGS [[nodiscard]] dtype bias_type() const { return bias_dtype_of(key.types.dst); }
  OPKILN_BY_FLAGS [[nodiscard]] float filter_scale(const float* channel_scales,
                                                   index_t channel) const {
    return channel_scales != nullptr ? channel_scales[channel] : quantization.filter.scale;
  }
  // The scale of a channel's integer sum.
  OPKILN_BY_FLAGS [[nodiscard]] float sum_scale(const float* channel_scales,
                                                index_t channel) const {
    return quantization.src.scale * filter_scale(channel_scales, channel);
  }
};

// A forward operator or a data gradient, on a batch that is not empty.
struct conv_call {
  const conv_spec* spec = nullptr;
  tensor src{};
  tensor dst{};
  tensor full_bias{};  // These two may be absent.
  tensor residual{};
  const std::byte* table = nullptr;
  const std::byte* filter = nullptr;
  bool may_have_bias = true;
  worker_set workers{};
};

// A filter gradient, on a batch that is not empty.
struct filter_gradient_call {
  const conv_spec* spec = nullptr;
  tensor src{};
  tensor dst_gradient{};
  void* filter = nullptr;
  filter_format format{};
  filter_indexer position;
  worker_set workers{};
};

}  // namespace opkiln::detail
