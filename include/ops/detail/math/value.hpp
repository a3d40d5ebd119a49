// The values that functions take: a scalar, or a backend's pack of lanes. These few primitives
// work on both, so that all which is built from them is written once.
//
// A pack has `element`, `with<Other>`, its lanes in `raw`, and the members that are called here.
// Only those are compiled for its instruction set. It is passed by address, so code for the
// baseline may hold one, also where nothing is inlined.
#pragma once

#include <concepts>
#include <cstdint>
#include <type_traits>

#include <ops/detail/base/flags.hpp>
#include <ops/detail/base/host_device.hpp>

namespace opkiln::detail::inline OPKILN_FLAGS::lanewise {

struct pack_base {};  // It makes the operators below those of every pack.

// nvcc compiles each function for the GPU on all the types that the host gives it, and has no packs
// there. So in that pass, the CPU's kernels call none.
#if defined(__NVCC__) && defined(__CUDA_ARCH__)
inline constexpr bool takes_packs = false;
#else
inline constexpr bool takes_packs = true;
#endif

template <class V>
concept packed = std::is_base_of_v<pack_base, V>;
template <class V>
concept value = packed<V> || std::is_arithmetic_v<V>;
template <class A, class B>
concept with_a_pack = value<A> && value<B> && (packed<A> || packed<B>);

// Two packs as one. Their instructions alternate, so that neither waits for its own last result.
template <class Half>
struct twin : pack_base {
  using element = typename Half::element;
  template <class Other>
  using with = twin<typename Half::template with<Other>>;

  Half first;
  Half second;

  twin() = default;
  twin(element each) : first(each), second(each) {}
  // NOLINTNEXTLINE(modernize-pass-by-value): a pack does not move.
  twin(const Half& one, const Half& other) : first(one), second(other) {}

  template <class Other>
  [[nodiscard]] with<Other> to() const {
    return {first.template to<Other>(), second.template to<Other>()};
  }
  [[nodiscard]] with<bool> is_below(const twin& b) const {
    return {first.is_below(b.first), second.is_below(b.second)};
  }
  [[nodiscard]] with<bool> is_at_most(const twin& b) const {
    return {first.is_at_most(b.first), second.is_at_most(b.second)};
  }
  [[nodiscard]] with<bool> equals(const twin& b) const {
    return {first.equals(b.first), second.equals(b.second)};
  }
  [[nodiscard]] twin where(const with<bool>& chosen, const twin& b) const {
    return {first.where(chosen.first, b.first), second.where(chosen.second, b.second)};
  }
  [[nodiscard]] twin smaller(const twin& b) const {
    return {first.smaller(b.first), second.smaller(b.second)};
  }
  [[nodiscard]] twin larger(const twin& b) const {
    return {first.larger(b.first), second.larger(b.second)};
  }
  [[nodiscard]] twin times(const twin& b) const {
    return {first.times(b.first), second.times(b.second)};
  }
  [[nodiscard]] twin times_plus(const twin& b, const twin& c) const {
    return {first.times_plus(b.first, c.first), second.times_plus(b.second, c.second)};
  }
  [[nodiscard]] twin root() const { return {first.root(), second.root()}; }
  [[nodiscard]] with<std::int32_t> nearest_integer() const {
    return {first.nearest_integer(), second.nearest_integer()};
  }
  [[nodiscard]] twin doubled_high_times(const twin& b) const {
    return {first.doubled_high_times(b.first), second.doubled_high_times(b.second)};
  }
};

template <class V>
concept twinned = requires(V v) { v.second; };

template <class V>
struct value_traits {
  using element = V;
  template <class Other>
  using with = Other;
};
// A literal stands for the dtype, also on processors where int32_t is long.
template <>
struct value_traits<int> : value_traits<void> {
  using element = std::int32_t;
};
template <>
struct value_traits<unsigned> : value_traits<void> {
  using element = std::uint32_t;
};
template <packed V>
struct value_traits<V> {
  using element = typename V::element;
  template <class Other>
  using with = typename V::template with<Other>;
};

template <class V>
using element_of = typename value_traits<V>::element;
// As many lanes as V has, of another type.
template <class Element, class V>
using like = typename value_traits<V>::template with<Element>;
// A scalar beside a pack is repeated in all its lanes.
template <class A, class B>
using common =
    std::conditional_t<packed<A>, A, std::conditional_t<packed<B> || std::is_integral_v<A>, B, A>>;

template <class V>
concept real = std::is_same_v<element_of<V>, float>;

template <class V, class Given>
OPKILN_HOST_DEVICE decltype(auto) lifted(const Given& given) {
  if constexpr (std::is_same_v<V, Given>) {
    return given;
  } else {
    static_assert(!packed<Given>, "opkiln: these operands differ in their dtypes; cast one");
    return V(static_cast<element_of<V>>(given));
  }
}

// The result of `compute(raw, a.raw, b.raw)`.
template <class A, class B, class Compute, class V = common<A, B>>
V zipped(const A& a, const B& b, Compute compute) {
  if constexpr (twinned<V>) {
    return {zipped(lifted<V>(a).first, lifted<V>(b).first, compute),
            zipped(lifted<V>(a).second, lifted<V>(b).second, compute)};
  } else {
    V result;
    compute(result.raw, lifted<V>(a).raw, lifted<V>(b).raw);
    return result;
  }
}

// clang-format off
template <class A, class B> requires with_a_pack<A, B> auto operator+(const A& a, const B& b) {
  return zipped(a, b, [](auto& to, const auto& x, const auto& y) { to = x + y; });
}
template <class A, class B> requires with_a_pack<A, B> auto operator-(const A& a, const B& b) {
  return zipped(a, b, [](auto& to, const auto& x, const auto& y) { to = x - y; });
}
template <class A, class B> requires with_a_pack<A, B> auto operator*(const A& a, const B& b) {
  return lifted<common<A, B>>(a).times(lifted<common<A, B>>(b));
}
template <class A, class B> requires with_a_pack<A, B> auto operator/(const A& a, const B& b) {
  return zipped(a, b, [](auto& to, const auto& x, const auto& y) { to = x / y; });
}
template <class A, class B> requires with_a_pack<A, B> auto operator&(const A& a, const B& b) {
  return zipped(a, b, [](auto& to, const auto& x, const auto& y) { to = x & y; });
}
template <class A, class B> requires with_a_pack<A, B> auto operator|(const A& a, const B& b) {
  return zipped(a, b, [](auto& to, const auto& x, const auto& y) { to = x | y; });
}
template <class A, class B> requires with_a_pack<A, B> auto operator^(const A& a, const B& b) {
  return zipped(a, b, [](auto& to, const auto& x, const auto& y) { to = x ^ y; });
}
template <class A, class B> requires with_a_pack<A, B> auto operator<<(const A& a, const B& b) {
  return zipped(a, b, [](auto& to, const auto& x, const auto& y) { to = x << y; });
}
template <class A, class B> requires with_a_pack<A, B> auto operator>>(const A& a, const B& b) {
  return zipped(a, b, [](auto& to, const auto& x, const auto& y) { to = x >> y; });
}
template <class A, class B> requires with_a_pack<A, B> auto operator<(const A& a, const B& b) {
  return lifted<common<A, B>>(a).is_below(lifted<common<A, B>>(b));
}
template <class A, class B> requires with_a_pack<A, B> auto operator<=(const A& a, const B& b) {
  return lifted<common<A, B>>(a).is_at_most(lifted<common<A, B>>(b));
}
template <class A, class B> requires with_a_pack<A, B> auto operator==(const A& a, const B& b) {
  return lifted<common<A, B>>(a).equals(lifted<common<A, B>>(b));
}
template <packed V> V operator-(const V& v) {
  return zipped(v, v, [](auto& to, const auto& x, const auto& /*same*/) { to = -x; });
}
template <packed V> V operator~(const V& v) {
  return zipped(v, v, [](auto& to, const auto& x, const auto& /*same*/) { to = ~x; });
}
template <packed V> requires std::is_same_v<element_of<V>, bool> V operator!(const V& v) {
  return ~v;
}
template <class A, class B> requires with_a_pack<A, B> auto operator>(const A& a, const B& b) {
  return b < a;
}
template <class A, class B> requires with_a_pack<A, B> auto operator>=(const A& a, const B& b) {
  return b <= a;
}
template <class A, class B> requires with_a_pack<A, B> auto operator!=(const A& a, const B& b) {
  return !(a == b);
}
template <class A, class B> requires with_a_pack<A, B> auto operator&&(const A& a, const B& b) {
  return a & b;
}
template <class A, class B> requires with_a_pack<A, B> auto operator||(const A& a, const B& b) {
  return a | b;
}
// clang-format on

// As static_cast, so a float must fit an integer that it becomes.
template <class Element, class V>
OPKILN_HOST_DEVICE like<Element, V> converted(const V& v) {
  if constexpr (std::is_same_v<Element, element_of<V>>) {
    return v;
  } else if constexpr (packed<V>) {
    return v.template to<Element>();
  } else {
    return static_cast<Element>(v);
  }
}

// The same bits as another type.
template <class Element, class V>
OPKILN_HOST_DEVICE like<Element, V> recast(const V& v) {
  like<Element, V> result;
  if constexpr (twinned<V>) {
    result = {recast<Element>(v.first), recast<Element>(v.second)};
  } else if constexpr (packed<V>) {
    // Unoptimised, g++ 12 crashes on a cast of a vector that is wider than the baseline's.
    __builtin_memcpy(&result.raw, &v.raw, sizeof result.raw);
  } else {
    __builtin_memcpy(&result, &v, sizeof result);
  }
  return result;
}

template <class Mask, class A, class B,
          class V = like<element_of<common<A, B>>, common<Mask, common<A, B>>>>
OPKILN_HOST_DEVICE V chosen(const Mask& mask, const A& a, const B& b) {
  if constexpr (packed<Mask>) {
    return lifted<V>(a).where(mask, lifted<V>(b));
  } else {
    return mask ? lifted<V>(a) : lifted<V>(b);
  }
}

// These two give `b` if either is NaN.
template <class A, class B, class V = common<A, B>>
OPKILN_HOST_DEVICE V smaller(const A& a, const B& b) {
  if constexpr (packed<V>) {
    return lifted<V>(a).smaller(lifted<V>(b));
  } else {
    return chosen(a < b, a, b);
  }
}
template <class A, class B, class V = common<A, B>>
OPKILN_HOST_DEVICE V larger(const A& a, const B& b) {
  if constexpr (packed<V>) {
    return lifted<V>(a).larger(lifted<V>(b));
  } else {
    return chosen(a > b, a, b);
  }
}

// a * b + c, fused or not.
template <class V, class B, class C>
OPKILN_HOST_DEVICE V fused(const V& a, const B& b, const C& c) {
  if constexpr (packed<V> && real<V>) {
    return a.times_plus(lifted<V>(b), lifted<V>(c));
  } else {
    return (a * b) + c;
  }
}

// Keeps a compiler from fusing the product that gave a scalar with a later sum. A pack's products
// see to that themselves.
template <class V>
OPKILN_HOST_DEVICE V settled(const V& v) {
  return v;
}
OPKILN_HOST_DEVICE inline float settled(float v) {
#ifdef __CUDA_ARCH__
  return __fmul_rn(v, 1);
#elif defined(__HIP_DEVICE_COMPILE__)
  asm("" : "+v"(v));
  return v;
#else
  const volatile float held = v;
  return held;
#endif
}

// Horner's rule, from the highest power down.
template <class V, class First, class Second, class... Rest>
OPKILN_HOST_DEVICE V polynomial(const V& x, const First& first, Second second, Rest... rest) {
  if constexpr (sizeof...(Rest) == 0) {
    return fused(x, first, second);
  } else {
    return polynomial(x, fused(x, first, second), rest...);
  }
}

template <real V>
OPKILN_HOST_DEVICE V root_of(const V& v) {
  if constexpr (packed<V>) {
    return v.root();
  } else {
    return __builtin_sqrtf(v);
  }
}

template <real V>
OPKILN_HOST_DEVICE V magnitude(const V& v) {
  return recast<float>(recast<std::uint32_t>(v) & 0x7FFFFFFFU);
}

// `v`, negated where `sign` has its sign bit.
template <real V>
OPKILN_HOST_DEVICE V signed_as(const V& v, const V& sign) {
  return recast<float>(recast<std::uint32_t>(v) ^ (recast<std::uint32_t>(sign) & 0x80000000U));
}

// To the nearest, ties to even. From 2^23 on floats are whole, so adding that much rounds.
template <real V>
OPKILN_HOST_DEVICE V rounded(const V& v) {
  const V size = magnitude(v);
  return chosen(size < 0x1p23F, signed_as((size + 0x1p23F) - 0x1p23F, v), v);
}

// The same as an integer, which it must fit.
template <real V>
OPKILN_HOST_DEVICE like<std::int32_t, V> nearest_integer(const V& v) {
  if constexpr (packed<V>) {
    return v.nearest_integer();
  } else {
    return static_cast<std::int32_t>(rounded(v));
  }
}

// (a * b + 2^30) >> 31, for b >= 0.
template <class V>
OPKILN_HOST_DEVICE V doubled_high_product(const V& a, const V& b) {
  if constexpr (packed<V>) {
    return a.doubled_high_times(b);
  } else {
    return static_cast<V>(((std::int64_t{a} * b) + (1 << 30)) >> 31);
  }
}

// Signed integers become unsigned, whose arithmetic wraps, and back. Floats stay as they are.
template <class V>
OPKILN_HOST_DEVICE auto wrapping(const V& v) {
  if constexpr (std::is_integral_v<element_of<V>>) {
    return recast<std::make_unsigned_t<element_of<V>>>(v);
  } else {
    return v;
  }
}
template <class V>
OPKILN_HOST_DEVICE auto wrapped(const V& v) {
  if constexpr (std::is_integral_v<element_of<V>>) {
    return recast<std::make_signed_t<element_of<V>>>(v);
  } else {
    return v;
  }
}

// Functions, because GPU code cannot refer to the host's constants. For the same reason others are
// copied, as `float{ln2_high}`, where they are an argument.
OPKILN_HOST_DEVICE constexpr float infinite() { return __builtin_inff(); }
OPKILN_HOST_DEVICE constexpr float not_a_number() { return __builtin_nanf(""); }

}  // namespace opkiln::detail::inline OPKILN_FLAGS::lanewise
