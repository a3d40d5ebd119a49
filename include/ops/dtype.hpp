// Element types: as template arguments (`ops::f32`) and as run-time values (`ops::dtype`).
#pragma once

#include <boost/mp11/list.hpp>
#include <concepts>
#include <cstdint>
#include <limits>
#include <type_traits>

#include <ops/detail/base/hash.hpp>
#include <ops/half.hpp>

namespace opkiln {

/// The list type that kernel sets take. Any Mp11 list will do.
using boost::mp11::mp_list;

namespace detail {

enum class number_kind : std::uint8_t { absent, floating, integer, quantized };

struct dtype_info {
  const char* name;
  int bits;
  number_kind kind;
  std::int32_t lowest = 0;  // The range of codes. Unused for floats.
  std::int32_t highest = 0;
  std::uint32_t id = hash_name(name);
};

template <class Integer>
constexpr dtype_info whole_range(const char* name, number_kind kind) {
  using limits = std::numeric_limits<Integer>;
  return {name, 8 * sizeof(Integer), kind, limits::min(), limits::max()};
}

}  // namespace detail

/// IEEE binary32.
struct f32 {
  using storage = float;
  static constexpr detail::dtype_info info{"f32", 32, detail::number_kind::floating};
};
/// IEEE binary16. Sums are kept in f32.
struct f16 {
  using storage = float16;
  static constexpr detail::dtype_info info{"f16", 16, detail::number_kind::floating};
};
/// bfloat16. Sums are kept in f32.
struct bf16 {
  using storage = bfloat16;
  static constexpr detail::dtype_info info{"bf16", 16, detail::number_kind::floating};
};
/// Plain integers. Sums wrap.
struct i8 {
  using storage = std::int8_t;
  static constexpr auto info = detail::whole_range<storage>("i8", detail::number_kind::integer);
};
/// Bytes of an image.
struct u8 {
  using storage = std::uint8_t;
  static constexpr auto info = detail::whole_range<storage>("u8", detail::number_kind::integer);
};
/// Short sums of `i8` products, which wrap.
struct i16 {
  using storage = std::int16_t;
  static constexpr auto info = detail::whole_range<storage>("i16", detail::number_kind::integer);
};
/// Sums of `i8` products, which wrap.
struct i32 {
  using storage = std::int32_t;
  static constexpr auto info = detail::whole_range<storage>("i32", detail::number_kind::integer);
};
/// Indices and counts, for the operators on arrays alone. Its `dtype` gives the range of `i32`.
struct i64 {
  using storage = std::int64_t;
  static constexpr detail::dtype_info info{"i64", 64, detail::number_kind::integer,
                                           i32::info.lowest, i32::info.highest};
};
/// Truth values, for the operators on arrays alone. Any byte but 0 is read as true.
struct boolean {
  using storage = bool;
  static constexpr detail::dtype_info info{"boolean", 8, detail::number_kind::integer, 0, 1};
};
/// Signed 8-bit codes. A code q stands for `(q - zero_point) * scale`.
struct qs8 {
  using storage = std::int8_t;
  static constexpr auto info = detail::whole_range<storage>("qs8", detail::number_kind::quantized);
};
/// Unsigned 8-bit codes.
struct qa8 {
  using storage = std::uint8_t;
  static constexpr auto info = detail::whole_range<storage>("qa8", detail::number_kind::quantized);
};
/// 32-bit codes with no zero point: sums and biases of quantized convolutions.
struct qs32 {
  using storage = std::int32_t;
  static constexpr auto info = detail::whole_range<storage>("qs32", detail::number_kind::quantized);
};
/// Signed 4-bit codes, two to a byte, the even offset in the low nibble.
struct qs4 {
  using storage = std::uint8_t;
  static constexpr detail::dtype_info info{"qs4", 4, detail::number_kind::quantized, -8, 7};
};
/// Unsigned 4-bit codes, stored like `qs4`.
struct qa4 {
  using storage = std::uint8_t;
  static constexpr detail::dtype_info info{"qa4", 4, detail::number_kind::quantized, 0, 15};
};
/// In `types<>`, the weights of an operator that has none.
struct none {
  using storage = void;
  static constexpr detail::dtype_info info{"none", 0, detail::number_kind::absent};
};

/// Every element type of a tensor with a layout.
using all_dtypes = mp_list<f32, f16, bf16, i8, u8, i16, i32, qs8, qa8, qs32, qs4, qa4>;

/// True for the names of dtypes.
template <class Tag>
concept dtype_tag = std::same_as<decltype(Tag::info), const detail::dtype_info>;

/// The C++ type that holds elements of `Dtype`. Constness carries over.
template <class Dtype>
using storage_t = std::conditional_t<std::is_const_v<Dtype>, const typename Dtype::storage,
                                     typename Dtype::storage>;

/// An element type as a value: `ops::dtype type = ops::f32{};`.
class dtype {
 public:
  OPKILN_BY_FLAGS constexpr dtype() = default;
  template <dtype_tag Tag>
  OPKILN_BY_FLAGS constexpr dtype(Tag /*tag*/) : info_(&Tag::info) {}

  [[nodiscard]] constexpr const char* name() const { return info_->name; }
  [[nodiscard]] constexpr int bits() const { return info_->bits; }
  OPKILN_BY_FLAGS [[nodiscard]] constexpr bool is_float() const {
    return info_->kind == detail::number_kind::floating;
  }
  OPKILN_BY_FLAGS [[nodiscard]] constexpr bool is_quantized() const {
    return info_->kind == detail::number_kind::quantized;
  }
  /// The range of an integer or quantized type.
  [[nodiscard]] constexpr std::int32_t lowest() const { return info_->lowest; }
  [[nodiscard]] constexpr std::int32_t highest() const { return info_->highest; }
  /// A number that is the same in every program and release.
  [[nodiscard]] constexpr std::uint32_t id() const { return info_->id; }

  OPKILN_BY_FLAGS friend constexpr bool operator==(dtype a, dtype b) { return a.id() == b.id(); }

 private:
  const detail::dtype_info* info_ = &none::info;
};

/// A kernel's signature: its first input, its second input and its result.
template <class Src, class Weights, class Dst>
struct types {
  using src = Src;
  using weights = Weights;
  using dst = Dst;
};

}  // namespace opkiln
