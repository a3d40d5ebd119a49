// What the pooling operators share: their spec and its validation.
#pragma once

#include <cstdint>

#include <ops/detail/conv/resolve.hpp>
#include <ops/detail/weightless/operator.hpp>

namespace opkiln::detail {

enum class pooling : std::uint8_t { maximum, mean };

struct pool_spec : weightless_spec {
  size2 window;
  size2 stride = 1;
  padding pad;
  bool counts_padding = false;
  quantizer src{};  // Each has a scale of 1 and no zero point where its tensor is not quantized.
  quantizer dst{};
};

inline namespace OPKILN_FLAGS {

[[gnu::cold, gnu::noinline]] constexpr bool resolve_pool_window(conv_request request,
                                                                const conv_request& fixed,
                                                                pool_spec& spec, status& error) {
  if (!settle_options(request, fixed, error)) return false;
  const size2 window = spec.window = request.window;
  const size2 stride = spec.stride = request.stride;
  const padding& pad = spec.pad = request.pad;
  if (greater(pad.top, pad.bottom) >= window.h || greater(pad.left, pad.right) >= window.w) {
    return refuse(error, errc::invalid_problem,
                  "padding: each side must be shorter than the {}x{} window", window.h, window.w);
  }
  return resolve_axis({"height", spec.input.h, window.h, stride.h, 1, pad.top, pad.bottom},
                      spec.output.h, error) &&
         resolve_axis({"width", spec.input.w, window.w, stride.w, 1, pad.left, pad.right},
                      spec.output.w, error) &&
         check_shape("output", spec.output, error);
}

[[gnu::cold, gnu::noinline]] constexpr bool resolve_pool_codes(pooling kind, pool_spec& spec,
                                                               status& error) {
  constexpr index_t most_codes = 1 << 23;  // In a sum that must fit 32 bits.
  const dtype type = spec.key.types.src;
  if (spec.dst == quantizer{}) spec.dst = spec.src;
  if (!resolve_quantizer("src", spec.src, type, error) ||
      !resolve_quantizer("dst", spec.dst, type, error)) {
    return false;
  }
  if (kind == pooling::maximum) {
    return spec.dst == spec.src ||
           refuse(error, errc::invalid_problem, "dst: a maximum keeps the quantizer of its input");
  }
  return !type.is_quantized() || (checked(spec.window.h) * spec.window.w).value() <= most_codes ||
         refuse(error, errc::overflow, "window: it is {}x{}, but a mean takes at most {} codes",
                spec.window.h, spec.window.w, most_codes);
}

}  // namespace OPKILN_FLAGS

template <class Problem, pooling Kind>
struct pool_operator : weightless_operator<Problem, pool_spec> {
  static constexpr pooling kind = Kind;

  OPKILN_BY_FLAGS [[gnu::cold, gnu::noinline]] static constexpr bool resolve(const Problem& given,
                                                                             const Problem& fixed,
                                                                             const kernel_key& key,
                                                                             pool_spec& resolved,
                                                                             status& error) {
    if (!resolve_input(given.input, fixed.input, key, resolved, error)) return false;
    resolved.src = given.src;
    resolved.dst = given.dst;
    if constexpr (requires { given.window; }) {
      resolved.counts_padding = given.counts_padding;
      const conv_request wanted{
          .window = given.window, .stride = given.stride, .pad = given.padding};
      const conv_request by_type{.window = fixed.window, .stride = fixed.stride};
      if (!resolve_pool_window(wanted, by_type, resolved, error)) return false;
    } else {
      resolved.window = {resolved.input.h, resolved.input.w};
      resolved.output.h = resolved.output.w = 1;
    }
    return resolve_pool_codes(Kind, resolved, error);
  }

  OPKILN_BY_FLAGS static constexpr bool check_prepared(const pool_spec& prepared, status& error) {
    return !prepared.workspace.per_worker.overflowed() ||
           refuse(error, errc::overflow, "the workspace would overflow its size");
  }
};

}  // namespace opkiln::detail
