// Pooling. A team makes a quad of channels; for a small window on a large image it is one thread.
#pragma once

#include <type_traits>

#include <ops/backend/gpu/conv/codes.hpp>
#include <ops/backend/gpu/quad_walk.hpp>
#include <ops/backend/gpu/teams.hpp>
#include <ops/pool.hpp>

namespace opkiln::detail::OPKILN_GPU {

template <class Element, pooling Kind>
struct pool_job {
  static constexpr int threads = teams::threads;
  static constexpr int resident = 3;
  using value = std::conditional_t<is_code<Element>, std::int32_t, float>;

  device_tensor<const Element> src;
  device_tensor<Element> dst;
  element_values<Element> src_values;
  element_values<Element> dst_values;
  float ratio;  // Of the scales.
  shape input;
  index_t padded_channels;
  size2 window;
  size2 stride;
  padding pad;
  bool counts_padding;
  divider taps_across;
  quad_walk walk;
  teams team;

  OPKILN_DEVICE static value neutral() {
    if constexpr (Kind == pooling::mean) {
      return 0;
    } else if constexpr (is_code<Element>) {
      return -256;
    } else {
      return -__builtin_inff();
    }
  }
  OPKILN_DEVICE static value joined(value a, value b) {
    if constexpr (Kind == pooling::mean) {
      return a + b;
    } else {
      return a > b || a != a ? a : b;  // NOLINT(misc-redundant-expression): NaN stays.
    }
  }

  // This member's share of the window whose first tap is at `corner`.
  [[nodiscard]] OPKILN_DEVICE quad<value> fold(const place& corner, int count) const {
    constexpr bool sums_floats = Kind == pooling::mean && !is_code<Element>;
    quad<value> own = repeated(neutral());
    [[maybe_unused]] running_sum sums[4];
    for (index_t tap = team.member(); count > 0 && tap < window.h * window.w; tap += team.size()) {
      index_t row = tap;
      const index_t x = corner.x + taps_across.take(row);
      if (!is_inside(corner.y + row, input.h) || !is_inside(x, input.w)) continue;
      const quad<Element> in =
          src.load({corner.n, corner.c, corner.y + row, x}, along::channels, count);
      OPKILN_UNROLL
      for (int i = 0; i < 4; ++i) {
        if constexpr (sums_floats) {
          sums[i].add(widen(in[i]));
          own[i] = sums[i].value();
        } else {
          own[i] = joined(own[i], src_values.read(in[i]));
        }
      }
    }
    return own;
  }

  OPKILN_DEVICE void run(index_t task) const {
    const index_t item = team.result(task);
    const place at = walk.locate(item);
    const index_t top = (at.y * stride.h) - pad.top;
    const index_t left = (at.x * stride.w) - pad.left;
    const int count = team.exists(item) ? lanes_left(input.c - at.c) : 0;
    const quad<value> all = team.combined(
        fold({at.n, at.c, top, left}, count), [](const quad<value>& a, const quad<value>& b) {
          return quad<value>{
              {joined(a[0], b[0]), joined(a[1], b[1]), joined(a[2], b[2]), joined(a[3], b[3])}};
        });
    if (!team.exists(item) || team.member() > 0 || at.c >= padded_channels) return;
    const index_t inside = (lesser(top + window.h, input.h) - greater(top, 0)) *
                           (lesser(left + window.w, input.w) - greater(left, 0));
    const auto divisor = static_cast<float>(counts_padding ? window.h * window.w : inside);
    const float factor = Kind == pooling::mean ? rounded_quotient(ratio, divisor) : 1;
    quad<Element> out;
    OPKILN_UNROLL
    for (int i = 0; i < 4; ++i)
      out[i] =
          dst_values.written(i < count ? rounded_product(static_cast<float>(all[i]), factor) : 0);
    dst.store(at, along::channels, lanes_left(padded_channels - at.c), out);
  }

  static status start(const weightless_call& call) {
    const auto& spec = call.spec_as<pool_spec>();
    const dtype type = spec.key.types.src;
    const quad_walk walk(call.dst, call.dst.size.h);
    const bool is_global = spec.output.h * spec.output.w == 1;
    const pool_job job{call.src,
                       call.dst,
                       {type, spec.src},
                       {type, spec.dst},
                       spec.src.scale / spec.dst.scale,
                       spec.input,
                       call.dst.padded_channels(),
                       spec.window,
                       spec.stride,
                       spec.pad,
                       spec.counts_padding,
                       spec.window.w,
                       walk,
                       {walk.items(spec.input.n), spec.window.h * spec.window.w,
                        is_global && !call.src.channels_last}};
    return job.team.template start<quad<value>>(job, call.workers.stream);
  }
};

template <class Config, class Operator>
  requires std::is_same_v<typename Operator::spec, pool_spec>
constexpr void prepare(Operator /*operation*/, pool_spec& spec) {
  spec.run = &pool_job<element_of<typename Config::src>, Operator::kind>::start;
}

}  // namespace opkiln::detail::OPKILN_GPU
