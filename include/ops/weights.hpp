// A convolution's other constants: its bias, and its weights in packed form.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <type_traits>

#include <ops/dtype.hpp>

namespace opkiln {

/// The dtype of the bias that goes with an output of `Dst`: qs32 if that is quantized, else `Dst`.
template <class Dst>
using bias_dtype = std::conditional_t<dtype(Dst{}).is_quantized(), qs32, Dst>;

/// One value per output channel, whose dtype is a run-time value. Use the two aliases below.
template <class Void>
struct basic_any_bias {
  Void* data = nullptr;
  opkiln::dtype dtype{};
  std::size_t size = 0;

  OPKILN_BY_FLAGS constexpr basic_any_bias() = default;
  OPKILN_BY_FLAGS constexpr basic_any_bias(Void* first, opkiln::dtype type, std::size_t count)
      : data(first), dtype(type), size(count) {}
};

/// Writable, and read-only.
using any_bias = basic_any_bias<void>;
using any_const_bias = basic_any_bias<const void>;

namespace detail {

OPKILN_BY_FLAGS constexpr dtype bias_dtype_of(dtype dst) {
  return dst.is_quantized() ? qs32{} : dst;
}

// A hash of each thing that packed weights depend on. On the host it is their first cache line.
struct packed_header {
  std::uint32_t kernel = 0;
  std::uint32_t isa = 0;
  std::uint32_t filter = 0;
  std::uint32_t codes = 0;
};

// What the host must know of weights that it cannot read.
struct device_label {
  packed_header header{};
  bool on_device = false;
  bool has_bias = false;
};

}  // namespace detail

/// A filter and a bias in the form that one kernel reads fastest. It refers to the storage given
/// to `pack`, whose bytes hold no pointers and are only read from then on.
///
/// They suit every plan with the same dtypes, layout, backend, instruction set, filter shape and
/// quantization, whatever its batch, image size or threads. They are no file format.
class packed_weights {
 public:
  OPKILN_BY_FLAGS constexpr packed_weights() = default;
  /// Refers to a copy of another's `bytes()`, on the host. It must be aligned to 4 bytes; 64 is
  /// faster.
  OPKILN_BY_FLAGS constexpr explicit packed_weights(std::span<const std::byte> copy)
      : bytes_(copy) {}
  OPKILN_BY_FLAGS constexpr packed_weights(std::span<const std::byte> packed,
                                           const detail::device_label& label)
      : bytes_(packed), label_(label) {}

  OPKILN_BY_FLAGS [[nodiscard]] constexpr std::span<const std::byte> bytes() const {
    return bytes_;
  }

 private:
  OPKILN_BY_FLAGS friend constexpr const detail::device_label& label_of(
      const packed_weights& weights) {
    return weights.label_;
  }

  std::span<const std::byte> bytes_{};
  detail::device_label label_{};
};

}  // namespace opkiln
