// The last step of every forward kernel and data gradient: quads of sums go in, outputs are stored.
#pragma once

#include <cstdint>
#include <type_traits>

#include <ops/backend/gpu/conv/epilogue.hpp>
#include <ops/backend/gpu/tensor.hpp>

namespace opkiln::detail::OPKILN_GPU {

template <class Src, class Dst>
class finisher {
 public:
  using sum = sum_of<Src>;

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
    is_simple = full_bias_.data == nullptr && residual_.data == nullptr &&
                f_.function <= (quantized_ && !is_code<Dst> ? activation::kind::identity
                                                            : activation::kind::clamp) &&
                (!is_code<Dst> || spec.quantization.rounding == rounding::nearest_even);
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

  // Any epilogue, at any alignment. It is long, so kernels call it from one place, in a loop.
  OPKILN_DEVICE void store(const quad<sum>& sums, const place& at, along way, int count) const {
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
        out[i] = narrowed<Dst>(is_padding ? 0 : activate(f_, v));
      }
    }
    dst.store(at, way, count, out);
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
