// The filter gradient of a 3x3 window in f32, read where it lies. Nine sums stay in registers.

// One vector of channels of the whole batch. Steps are in bytes.
struct gradient_plane {
  const std::byte* src;
  const std::byte* gradient;
  strides src_step;
  strides gradient_step;
  index_t images;
};

template <class Access>
class window_gradient {
 public:
  [[gnu::always_inline]] window_gradient(const window_axes& axes, const gradient_plane& plane,
                                         Access src, Access gradient)
      : src_(src),
        gradient_(gradient),
        line_step_(axes.down.dilation * plane.src_step.row),
        tap_step_(axes.across.dilation * plane.src_step.pixel),
        in_step_(axes.across.stride * plane.src_step.pixel),
        gradient_step_(plane.gradient_step.pixel),
        columns_(axes.across.outputs),
        clear_(axes.across.clear_of_padding()),
        rolls_(tap_step_ == in_step_ && clear_.size() >= 2) {}

  // Lines [First, Last) of the window are no padding.
  template <int First, int Last>
  [[gnu::always_inline]] void add_row(const std::byte* in, const std::byte* gradient) {
    add_outputs<First, Last, 1, 3>(in, gradient, clear_.first);
    if (rolls_) {
      roll<First, Last>(in, gradient);
    } else {
      add_outputs<First, Last, 0, 3>(in, gradient, clear_.size());
    }
    add_outputs<First, Last, 0, 2>(in, gradient, columns_ - clear_.last);
  }

  [[gnu::always_inline]] void add_to(floats* totals) const {
#pragma GCC unroll 9
    for (int i = 0; i < 9; ++i) totals[i] += sums_[i];
  }

 private:
  // At stride 1 each input serves three outputs, so it is loaded once and the gradients move on.
  template <int First, int Last>
  [[gnu::always_inline]] void roll(const std::byte*& in, const std::byte*& gradient) {
    floats a = next_factor(gradient);
    step<First, Last, 0>(in, a);
    floats b = next_factor(gradient);
    step<First, Last, 1, 0>(in, a, b);
#pragma GCC unroll 2
    for (index_t left = clear_.size() - 2; left > 0; --left) {
      const floats c = next_factor(gradient);
      step<First, Last, 2, 1, 0>(in, a, b, c);
      a = b;
      b = c;
    }
    const std::byte* rest = in;
    step<First, Last, 2, 1>(rest, a, b);
    step<First, Last, 2>(rest, b);
  }

  [[gnu::always_inline]] floats next_factor(const std::byte*& gradient) const {
    const floats factor = pinned(as<floats>(gradient_.read(gradient, 0)));
    gradient += gradient_step_;
    return factor;
  }

  template <int First, int Last, int... Tap, class... Factors>
  [[gnu::always_inline]] void step(const std::byte*& in, Factors... factors) {
#pragma GCC unroll 3
    for (int line = First; line < Last; ++line) {
      const floats input = pinned(as<floats>(src_.read(in, line * line_step_)));
      ((sums_[(3 * line) + Tap] = accumulate(sums_[(3 * line) + Tap], input, factors)), ...);
    }
    in = opaque(in + in_step_);
  }

  template <int First, int Last, int FirstTap, int LastTap>
  [[gnu::always_inline]] void add_outputs(const std::byte*& in, const std::byte*& gradient,
                                          index_t count) {
    for (; count > 0; --count, in += in_step_) {
      const floats factor = next_factor(gradient);
      const index_t tap_step = opaque_here(tap_step_);
#pragma GCC unroll 3
      for (int line = First; line < Last; ++line) {
        const std::byte* const row = opaque(in + (line * line_step_));
#pragma GCC unroll 3
        for (int k = FirstTap; k < LastTap; ++k) {
          floats& sum = sums_[(3 * line) + k];
          sum = multiply_add(as<floats>(src_.read(row, k * tap_step)), factor, sum);
        }
      }
    }
  }

  floats sums_[9]{};
  Access src_;
  Access gradient_;
  index_t line_step_;
  index_t tap_step_;
  index_t in_step_;
  index_t gradient_step_;
  index_t columns_;
  interval clear_;
  bool rolls_;
};

template <class Access>
[[gnu::noinline]] void add_3x3_block(const window_axes& axes, const gradient_plane& plane,
                                     Access src, Access gradient, floats* totals) {
  window_gradient<Access> window(axes, plane, src, gradient);
  const interval clear = axes.down.clear_of_padding();
  const index_t in_row_step = axes.down.stride * plane.src_step.row;
  const std::byte* const corner = plane.src + (axes.down.origin * plane.src_step.row) +
                                  (axes.across.origin * plane.src_step.pixel);
  for (index_t n = 0; n < plane.images; ++n) {
    const std::byte* in = corner + (n * plane.src_step.batch);
    const std::byte* row = plane.gradient + (n * plane.gradient_step.batch);
    for (index_t y = 0; y < axes.down.outputs;
         ++y, in += in_row_step, row += plane.gradient_step.row) {
      if (rarely(y < clear.first)) {
        window.template add_row<1, 3>(in, row);
      } else if (rarely(y >= clear.last)) {
        window.template add_row<0, 2>(in, row);
      } else {
        window.template add_row<0, 3>(in, row);
      }
    }
  }
  window.add_to(totals);
}

// A block is several small images, or a part of a large one.
template <class Access>
[[gnu::noinline]] void add_3x3_blocks(const window_axes& axes, const gradient_plane& plane,
                                      Access src, Access gradient, floats* totals,
                                      blocked_sums& blocks) {
  const patch image{0, 0, 0, 0, 0, axes.down.outputs, axes.across.outputs};
  const index_t together = greater(product_block_terms / image.pixels(), 1);
  window_axes block_axes = axes;
  gradient_plane block = plane;
  for (index_t n = 0; n < plane.images; n += together) {
    block.images = lesser(together, plane.images - n);
    block.src = plane.src + (n * plane.src_step.batch);
    image.for_each_part(product_block_terms, [&](const patch& part, index_t /*before*/) {
      block_axes.down = axes.down.part(part.y, part.rows);
      block_axes.across = axes.across.part(part.x, part.columns);
      const strides& step = plane.gradient_step;
      block.gradient =
          plane.gradient + (n * step.batch) + (part.y * step.row) + (part.x * step.pixel);
      blocks.make_room(block.images * part.pixels());
      add_3x3_block(block_axes, block, src, gradient, totals);
    });
  }
}

// For a window that is centred along both axes.
template <class Access>
inline void add_3x3_gradient(const window_axes& axes, const gradient_plane& plane, Access src,
                             Access gradient, floats* totals, blocked_sums& blocks) {
  if (plane.images * axes.down.outputs * axes.across.outputs > product_block_terms)
    return add_3x3_blocks(axes, plane, src, gradient, totals, blocks);
  add_3x3_block(axes, plane, src, gradient, totals);
}
