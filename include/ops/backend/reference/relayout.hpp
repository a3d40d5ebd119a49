// Relayout as a plain loop.
#pragma once

#include <cstdint>
#include <cstring>

#include <ops/backend/reference/element.hpp>
#include <ops/detail/core/nibble.hpp>
#include <ops/relayout.hpp>

namespace opkiln::detail::inline OPKILN_FLAGS::oracle {

template <class Dtype>
storage_t<Dtype> read_element(const tensor& whole, const shape& at) {
  if constexpr (Dtype::info.bits == 4) {
    return read_nibble(whole.data, whole.offset(at.n, at.c, at.h, at.w));
  } else {
    return element_of<storage_t<Dtype>>(whole, at);
  }
}

template <class Dtype>
void write_element(const tensor& whole, const shape& at, storage_t<Dtype> value) {
  if constexpr (Dtype::info.bits == 4) {
    write_nibble(whole.data, whole.offset(at.n, at.c, at.h, at.w), value);
  } else {
    element_of<storage_t<Dtype>>(whole, at) = value;
  }
}

template <class Src, class Dst>
storage_t<Dst> convert(const relayout_spec& spec, storage_t<Src> element, index_t channel) {
  const relayout_problem& problem = spec.problem;
  float v = 0;
  if constexpr (dtype(Src{}).is_float()) {
    v = static_cast<float>(element);
  } else {
    const bool negative_nibble = std::is_same_v<Src, qs4> && element > 7;
    v = dequantize(element - (negative_nibble ? 16 : 0), problem.src);
  }
  if (spec.is_affine()) {
    v = rounded_product(v, problem.scale.at_or(channel, 1)) + problem.offset.at_or(channel, 0);
  }
  if constexpr (dtype(Dst{}).is_float()) {
    return static_cast<storage_t<Dst>>(v);
  } else if constexpr (dtype(Dst{}).is_quantized()) {
    return static_cast<storage_t<Dst>>(quantize(v, problem.dst, Dst{}));
  } else {
    return static_cast<storage_t<Dst>>(saturate(round_half_even(v), 0, Dst{}));
  }
}

template <class Src, class Dst>
status run_relayout(const weightless_call& call) {
  const auto& spec = call.spec_as<relayout_spec>();
  shape padded = call.dst.size;
  padded.c = call.dst.padded_channels();
  for_each_element(padded, [&](const shape& at) {
    if (at.c >= call.dst.size.c) {
      using code = std::conditional_t<dtype(Dst{}).is_float(), float, std::int32_t>;
      write_element<Dst>(
          call.dst, at,
          static_cast<storage_t<Dst>>(static_cast<code>(spec.problem.dst.zero_point)));
      return;
    }
    const auto element = read_element<Src>(call.src, {at.n, spec.source_of(at.c), at.h, at.w});
    if constexpr (std::is_same_v<Src, Dst>) {
      if (spec.copies_bits) return write_element<Dst>(call.dst, at, element);
    }
    write_element<Dst>(call.dst, at, convert<Src, Dst>(spec, element, at.c));
  });
  return {};
}

template <class Config>
constexpr void prepare(target /*isa*/, relayout_op /*operator*/, Config /*kernel*/,
                       relayout_spec& spec) {
  spec.run = &run_relayout<typename Config::src, typename Config::dst>;
}

}  // namespace opkiln::detail::inline OPKILN_FLAGS::oracle
