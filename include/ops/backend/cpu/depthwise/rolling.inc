// The 3x3 window in floats. All nine weights stay in registers, so it needs no tiles: it rolls
// along a whole track, finishing one output and starting another with each step.

// The centre of every window must lie in the image.
template <int Stride>
inline bool can_roll(const plane_set& planes, const track& along) {
  for (const window_axis* axis : {&planes.down, &planes.across}) {
    const index_t centre = axis->origin + axis->dilation;
    if (axis->taps != 3 || centre < 0 ||
        centre + ((axis->outputs - 1) * axis->stride) >= axis->inputs) {
      return false;
    }
  }
  return along.stride == Stride;
}

// Lines [First, Last) of the window are not padding. `Store` finishes an output.
template <int Stride, class Lanes, class Store>
class rolling_window {
  using reader = std::remove_cvref_t<decltype(std::declval<Lanes>().reader(0))>;

 public:
  [[gnu::always_inline]] rolling_window(const plane_set& planes, const Lanes& form,
                                        const tile_place& at, const track& along,
                                        const Store& store)
      : readers_{form.reader(at.position), form.reader(at.position + form.line_positions),
                 form.reader(at.position + (2 * form.line_positions))},
        start_(Lanes::weight(at.start)),
        store_(store),
        line_steps_{0, form.line_step, opaque(2 * form.line_step)},
        in_step_(along.in_step),
        out_step_(along.out_step),
        src_ahead_(planes.src_ahead),
        starts_in_padding_(along.origin < 0),
        ends_in_padding_(along.origin + ((along.outputs - 1) * Stride) + 2 >= along.inputs),
        whole_outputs_(along.outputs - (ends_in_padding_ ? 1 : 0)) {
#pragma GCC unroll 9
    for (int i = 0; i < 9; ++i) weights_[i] = Lanes::weight(at.weights + (i * Lanes::weight_bytes));
  }

  // `in` is the first output's first input, on line 0.
  template <int First, int Last>
  [[gnu::always_inline]] void run(const std::byte* in, std::byte* out) const {
    floats a = start_;
    floats b = start_;
    floats c = start_;
    if (starts_in_padding_) {
      in += in_step_;
    } else {
      step<First, Last, false, 0>(in, a);
    }
    if constexpr (Stride == 1) step<First, Last, true, 1, 0>(in, a, b);
    // The sums take turns, so that none has to change its register.
    for (index_t left = whole_outputs_; left > 0; left -= 3) {
      output<First, Last>(in, out, a, b, c);
      if (left == 1) {
        a = b;
        break;
      }
      output<First, Last>(in, out, b, c, a);
      if (left == 2) {
        a = c;
        break;
      }
      output<First, Last>(in, out, c, a, b);
    }
    if (!ends_in_padding_) return;
    if constexpr (Stride == 2) step<First, Last, false, 1>(in, a);
    store_(out, a);
  }

 private:
  template <int First, int Last>
  [[gnu::always_inline]] void output(const std::byte*& in, std::byte*& out, floats& current,
                                     floats& next, floats& after_next) const {
    if constexpr (Lanes::tiles_go_down) __builtin_prefetch(in + src_ahead_);
    if constexpr (Stride == 1) {
      step<First, Last, true, 2, 1, 0>(in, current, next, after_next);
    } else {
      step<First, Last, false, 1>(in, current);
      if constexpr (Lanes::tiles_go_down) __builtin_prefetch(in + src_ahead_);
      step<First, Last, true, 2, 0>(in, current, next);
    }
    store_(out, current);
    out = opaque(out + out_step_);
  }

  // Adds the next input of every line to each sum, as that sum's tap. If it `Begins`, the sum for
  // tap 0 is a new one.
  template <int First, int Last, bool Begins, int... Tap, std::same_as<floats>... Sums>
  [[gnu::always_inline]] void step(const std::byte*& in, Sums&... sums) const {
#pragma GCC unroll 3
    for (int line = First; line < Last; ++line) {
      const floats input = pinned(readers_[line].input(in + line_steps_[line]));
      ((sums = Begins && Tap == 0 && line == First
                   ? multiply_add(input, weights_[3 * line], start_)
                   : accumulate(sums, input, weights_[(3 * line) + Tap])),
       ...);
    }
    in = opaque(in + in_step_);
  }

  reader readers_[3];
  floats weights_[9];
  floats start_;
  Store store_;
  index_t line_steps_[3];
  index_t in_step_;
  index_t out_step_;
  index_t src_ahead_;
  bool starts_in_padding_;
  bool ends_in_padding_;
  index_t whole_outputs_;
};

struct plain_store {
  [[gnu::always_inline]] void operator()(std::byte* to, floats sum) const { store_whole(to, sum); }
};
struct clamping_store {
  floats low;
  floats high;
  [[gnu::always_inline]] void operator()(std::byte* to, floats sum) const {
    store_whole(to, clamp(sum, low, high));
  }
};
struct partial_store {
  clamping_store bounds;
  index_t bytes;
  [[gnu::always_inline]] void operator()(std::byte* to, floats sum) const {
    store_bytes(to, as<words>(clamp(sum, bounds.low, bounds.high)), bytes);
  }
};

// Some rows of one vector of channels, or one column of vectors.
template <int Stride, class Lanes, class Store>
[[gnu::noinline]] void roll_vector(const plane_set& planes, const Lanes& form, const track& along,
                                   const Store& store, const tile_place& at, interval rows) {
  const rolling_window<Stride, Lanes, Store> window(planes, form, at, along, store);
  const std::byte* in = at.in + (along.origin * along.in_step);
  if constexpr (Lanes::tiles_go_down) {
    window.template run<0, 3>(in, at.out);
  } else {
    const index_t stride = planes.down.stride;
    const index_t lowest_top = planes.down.inputs - (2 * planes.down.dilation) - 1;
    const index_t in_row_step = stride * planes.src_step.row;
    const index_t out_row_step = planes.dst_step.row;
    index_t top = planes.down.origin + (rows.first * stride);
    in += top * planes.src_step.row;
    std::byte* out = at.out + (rows.first * out_row_step);
    for (index_t left = rows.size(); left > 0;
         --left, top += stride, in += in_row_step, out += out_row_step) {
      if (top >= 0) {
        top <= lowest_top ? window.template run<0, 3>(in, out) : window.template run<0, 2>(in, out);
      } else {
        top <= lowest_top ? window.template run<1, 3>(in, out) : window.template run<1, 2>(in, out);
      }
    }
  }
}

template <int Stride, class Lanes, class Store>
[[gnu::noinline]] void roll_planes(const plane_set& planes, const Lanes& form, const track& along,
                                   const Store& store) {
  const index_t vectors = form.vectors(planes);
  const index_t rows = form.rows(planes);
  // Vectors that share cache lines take turns after a few rows.
  const index_t together = vectors == 1 ? rows : greater(128 / along.outputs / Stride, 1);
  tile_place plane = first_plane(planes);
  for (index_t p = 0; p < planes.count; ++p, next_plane(planes, form, plane)) {
    for (index_t y = 0; y < rows; y += together) {
      for (index_t v = 0; v < vectors; ++v) {
        tile_place at = plane;
        form.enter_vector(planes, v, at);
        if constexpr (!has_free_masks && requires { typename Lanes::unmasked; }) {
          if (form.can_go_unmasked(at)) {
            roll_vector<Stride>(planes, typename Lanes::unmasked{form}, along, store, at, {});
            continue;
          }
        }
        roll_vector<Stride>(planes, form, along, store, at, {y, lesser(y + together, rows)});
      }
    }
  }
}

template <int Stride, class Lanes>
inline void roll_planes(const plane_set& planes, const Lanes& form, const track& along) {
  const clamping_store clamping{splat(planes.bounds.low), splat(planes.bounds.high)};
  if constexpr (Lanes::tiles_go_down) {
    if (form.lanes_stored() < lanes) {
      return roll_planes<Stride>(planes, form, along,
                                 partial_store{clamping, 4 * form.lanes_stored()});
    }
  }
  if (planes.bounds.applies) return roll_planes<Stride>(planes, form, along, clamping);
  roll_planes<Stride>(planes, form, along, plain_store{});
}
