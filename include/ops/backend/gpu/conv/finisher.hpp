// The last step of every forward kernel and data gradient: quads of sums go in, outputs are stored.
#pragma once

#include <cstdint>
#include <type_traits>

#include <ops/backend/gpu/conv/epilogue.hpp>
#include <ops/backend/gpu/tensor.hpp>
#include <ops/backend/gpu/vector.hpp>

namespace opkiln::detail::OPKILN_GPU {

// Codes need the default rounding, and at most a clamp. Their sums in 32 bits need no activation.
constexpr bool has_simple_function(const conv_spec& spec) {
  const dtype dst = spec.key.types.dst;
  const bool gives_codes = dst.bits() == 8;
  return spec.activation.function <= (dst.is_quantized() && !gives_codes
                                          ? activation::kind::identity
                                          : activation::kind::clamp) &&
         (!gives_codes || spec.quantization.rounding == rounding::nearest_even);
}

// `Epilogue` is the kernel's `epilogue` option, or void.
template <class Src, class Dst, class Epilogue>
class finisher {
 public:
  using sum = sum_of<Src>;
  static constexpr int vector_quads = per_vector<Dst> / 4;

  // What a quad needs of its channels.
  struct constants {
    quad<sum> start;
    quad<float> scale;
    quad<float> bias;  // Of integer sums that become floats.
  };

  explicit finisher(const conv_call& call)
      : dst(call.dst),
        table(*call.spec, call.table),
        channels(call.dst.size.c),
        full_bias_(call.full_bias),
        residual_(call.residual),
        f_(call.spec->activation),
        quantized_(call.spec->key.types.dst.is_quantized()) {
    const conv_spec& spec = *call.spec;
    if (quantized_) requantize_ = requantizer(spec);
    is_simple =
        full_bias_.data == nullptr && residual_.data == nullptr && has_simple_function(spec);
  }

  // Whether `store_vector` will do. `aligned(tensor, most)` is as `aligned_channels`.
  template <class Aligned>
  [[nodiscard]] bool takes_vectors(const conv_call& call, const Aligned& aligned) const {
    const auto is_aligned = [&](const tensor& viewed) {
      return aligned(viewed, per_vector<Dst>) == per_vector<Dst>;
    };
    if (!is_aligned(call.dst) || call.dst.padded_channels() != channels) return false;
    if (is_integer<Dst>) return is_simple;
    return full_bias_.data == nullptr &&
           (residual_.data == nullptr ||
            (call.residual.step == call.dst.step && is_aligned(call.residual)));
  }

  // Of four channels from a multiple of four.
  [[nodiscard]] OPKILN_DEVICE constants constants_of_quad(index_t c) const {
    return gather([&](const auto* values) { return load_quad(values + c); });
  }
  [[nodiscard]] OPKILN_DEVICE constants constants_of(index_t c) const {
    return gather([&](const auto* values) { return repeated(values[c]); });
  }

  // Needs `is_simple`, and no padding lanes.
  [[nodiscard]] OPKILN_DEVICE quad<Dst> simply(const quad<sum>& sums, const constants& own) const {
    quad<Dst> out;
    OPKILN_UNROLL
    for (int i = 0; i < 4; ++i) {
      const sum total = sums[i] + own.start[i];
      if constexpr (is_code<Dst>) {
        out[i] = requantize_.simply(total, own.scale[i]);
      } else if constexpr (std::is_integral_v<Dst>) {
        out[i] = wrapped(total);
      } else {
        out[i] = narrowed<Dst>(clamped(real(total, own, i), f_.low, f_.high));
      }
    }
    return out;
  }

  // Stores 16 bytes. Floats may have a residual, and any activation.
  OPKILN_DEVICE void store_vector(const quad<sum> (&sums)[vector_quads],
                                  const constants (&own)[vector_quads], index_t offset) const {
    lanes<quad<Dst>, vector_quads> out{};
    if constexpr (is_integer<Dst>) {
      OPKILN_UNROLL
      for (int q = 0; q < vector_quads; ++q) out[q] = simply(sums[q], own[q]);
    } else {
      if (residual_.data != nullptr) out = load_whole<decltype(out)>(residual_.data + offset);
      const auto finish_with = [&](const auto& function) {
        OPKILN_UNROLL
        for (int i = 0; i < 4 * vector_quads; ++i) {
          const sum total = sums[i / 4][i % 4] + own[i / 4].start[i % 4];
          Dst& lane = out[i / 4][i % 4];
          lane = narrowed<Dst>(function(real(total, own[i / 4], i % 4) + widen(lane)));
        }
      };
      if (std::is_void_v<Epilogue> && f_.function <= activation::kind::clamp) {
        finish_with([&](float v) { return clamped(v, f_.low, f_.high); });
      } else {
        finish_with([&](float v) { return activated(v); });
      }
    }
    store_whole(dst.data + offset, out);
  }

  // Any epilogue, at any alignment. It is long, so kernels call it from one place, in a loop.
  OPKILN_DEVICE void store(const quad<sum>& sums, const place& at, along way, int count) const {
    dst.store(at, way, count, outputs(sums, at, way, count));
  }
  // For a kernel that keeps them in its registers.
  [[nodiscard]] OPKILN_DEVICE quad<Dst> outputs(const quad<sum>& sums, const place& at, along way,
                                                int count) const {
    const int apart = way == along::channels ? 1 : 0;
    const constants own =
        gather([&](const auto* values) { return load_some(values + at.c, apart, count); });
    const bool has_residual = residual_.data != nullptr;
    const auto added = full_bias_.data != nullptr ? full_bias_.load(at, way, count) : quad<bias>{};
    const auto residual = has_residual ? residual_.load(at, way, count) : quad<Dst>{};
    quad<Dst> out;
    OPKILN_UNROLL
    for (int i = 0; i < 4; ++i) {
      sum total = sums[i] + own.start[i];
      const bool is_padding = at.c + (i * apart) >= channels;
      if constexpr (std::is_integral_v<Dst>) {
        total += static_cast<word>(added[i]);
        out[i] = is_padding ? static_cast<Dst>(requantize_.zero_point())
                            : integer_of(total, own.scale[i], at.c + (i < count ? i * apart : 0),
                                         has_residual, residual[i]);
      } else {
        const float v = real(total, own, i) + widen(added[i]) + widen(residual[i]);
        out[i] = narrowed<Dst>(is_padding ? 0 : activated(v));
      }
    }
    return out;
  }

  // Stores a thread's column of channel quads. The sums move up through their registers, because
  // an index that is not a constant would put them in memory.
  template <int Rows>
  OPKILN_DEVICE void store_column(quad<sum> (&sums)[Rows], place at, int rows, index_t apart,
                                  int count) const {
    OPKILN_ROLLED
    for (int row = 0; row < rows; ++row, at.y += apart) {
      store(sums[0], at, along::channels, count);
      OPKILN_UNROLL
      for (int i = 0; i + 1 < Rows; ++i) sums[i] = sums[i + 1];
    }
  }

  device_tensor<Dst> dst;
  channel_table<Src, Dst> table;
  index_t channels;
  bool is_simple;  // At most a bias and a clamp.

 private:
  using bias = bias_of<Dst>;

  template <class Load>
  [[nodiscard]] OPKILN_DEVICE constants gather(const Load& load) const {
    constants own{load(table.start), {}, {}};
    if constexpr (is_code<Src>) own.scale = load(table.scale);
    if constexpr (is_code<Src> && std::is_same_v<Dst, float>) own.bias = load(table.bias);
    return own;
  }

  [[nodiscard]] OPKILN_DEVICE float activated(float v) const {
    if constexpr (std::is_void_v<Epilogue>) {
      return activate(f_, v);
    } else {
      return Epilogue::of(v);
    }
  }

  OPKILN_DEVICE static float real(sum total, const constants& own, int i) {
    if constexpr (is_code<Src>) {
      return requantizer::scaled(total, own.scale[i]) + own.bias[i];
    } else {
      return total;
    }
  }

  [[nodiscard]] OPKILN_DEVICE Dst wrapped(word total) const {
    const auto value = static_cast<Dst>(total);
    return f_.function == activation::kind::clamp && value < 0 ? Dst{} : value;
  }

  [[nodiscard]] OPKILN_DEVICE Dst integer_of(word total, float scale, index_t c, bool has_residual,
                                             Dst residual) const {
    if constexpr (is_code<Dst>) {
      if (requantize_.is_tflite()) return requantize_.as_tflite(total, scale, table.shift[c]);
      return requantize_(total, scale, has_residual, residual);
    } else {
      if constexpr (sizeof(Dst) == 4) {
        if (quantized_) return requantize_(total, scale, has_residual, residual);
      }
      return wrapped(total + static_cast<word>(residual));
    }
  }

  device_tensor<const bias> full_bias_;
  device_tensor<const Dst> residual_;
  activation f_;
  requantizer requantize_;
  bool quantized_;
};

}  // namespace opkiln::detail::OPKILN_GPU
